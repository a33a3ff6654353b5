// Whatever is masked has a sign, such as the `@` of an address. One pass looks for signs, and a
// finder looks around each. A finder that fails reads a bounded amount, or stops at its next sign.
#include "mask/text.h"

#include "base/buf.h"
#include "mask/names.h"

typedef struct {
    cm_str before; // From the end of what was last masked, up to the sign.
    cm_str rest;   // From the sign on.
} place;

typedef struct {
    cm_str text; // Empty where nothing was found.
    const char *stand_in;
} finding;

static const char *end_of(cm_str text) { return text.data + text.size; }
static cm_str between(const char *start, const char *end) {
    return (cm_str){start, (size_t)(end - start)};
}
static char first_of(cm_str text) { return (char)(text.size ? text.data[0] : 0); }
static char last_of(cm_str text) { return (char)(text.size ? text.data[text.size - 1] : 0); }

CM_INLINE cm_str head_while(cm_str text, bool (*fits)(char)) {
    size_t size = 0;
    while (size < text.size && fits(text.data[size]))
        size++;
    return cm_str_head(text, size);
}

CM_INLINE cm_str tail_while(cm_str text, bool (*fits)(char)) {
    size_t start = text.size;
    while (start && fits(text.data[start - 1]))
        start--;
    return cm_str_skip(text, start);
}

CM_INLINE cm_str skip_while(cm_str text, bool (*fits)(char)) {
    return cm_str_skip(text, head_while(text, fits).size);
}

// At most `size` bytes from the end.
static cm_str tail(cm_str text, size_t size) {
    return cm_str_skip(text, text.size - CM_MIN(text.size, size));
}

CM_INLINE bool ends_nocase(cm_str text, const char *word) {
    size_t size = strlen(word);
    return cm_lower(last_of(text)) == word[size - 1] && cm_str_is_nocase(tail(text, size), word);
}

static bool is_any_nocase(cm_str word, const char *const *words) {
    while (*words && !cm_str_is_nocase(word, *words))
        words++;
    return *words != NULL;
}

// Bytes outside ASCII count as letters.
static bool is_letter(char c) { return cm_is_letter(c) || (uint8_t)c >= 0x80; }
static bool is_alphanumeric(char c) { return is_letter(c) || cm_is_digit(c); }
static bool is_blank(char c) { return c == ' ' || c == '\t'; }
static bool is_slash(char c) { return c == '/' || c == '\\'; }
static bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }
static bool is_in_domain(char c) { return is_alphanumeric(c) || c == '.' || c == '-'; }
static bool is_in_name(char c) { return is_in_domain(c) || c == '_'; }
static bool is_in_path(char c) { return is_in_name(c) || is_slash(c); }
static bool is_in_line(char c) { return c != '\n' && c != '\r'; }
static bool is_in_mailbox(char c) { return is_in_name(c) || c == '+' || c == '%' || c == '\''; }
static bool is_in_host(char c) { return (uint8_t)c > ' ' && !cm_is_one_of(c, "/?#\"<>"); }
static bool is_in_value(char c) { return (uint8_t)c > ' ' && c != '"' && c != '&'; }
static bool is_in_folder(char c) { return (uint8_t)c >= ' ' && !cm_is_one_of(c, "/\\\"<>|:*?"); }
static bool is_in_word(char c) { return is_in_folder(c) && !cm_is_one_of(c, " ,;()[]{}`"); }

// Skips white space, with the no-break and wide spaces of Unicode.
static cm_str skip_spaces(cm_str text) {
    do
        text = cm_str_trim_start(text);
    while (cm_str_eat(&text, "\u00a0") || cm_str_eat(&text, "\u202f") ||
           cm_str_eat(&text, "\u3000"));
    return text;
}

// Versions, as in `app@2.0.1-beta`, and files, as in `icon@2x.png`, have the same shape.
static bool is_mail_domain(cm_str domain) {
    static const char *const extensions[] = {
        "so",  "dll", "dylib", "exe", "apk", "jar",     "dex",    "oat",   "odex", "vdex",
        "art", "png", "jpg",   "js",  "cpp", "service", "socket", "slice", NULL};
    cm_str rest = domain, first = cm_str_cut(&rest, ".");
    cm_str_eat(&first, "v");
    if (!skip_while(first, cm_is_digit).size && cm_is_digit(first_of(rest)))
        return false;
    while (rest.size) {
        cm_str label = cm_str_cut(&rest, ".");
        if (head_while(label, is_letter).size >= 2 && !is_any_nocase(label, extensions))
            return true;
    }
    return false;
}

static finding find_address(place at) {
    cm_str domain = head_while(cm_str_skip(at.rest, 1), is_in_domain);
    while (domain.size && !is_alphanumeric(last_of(domain)))
        domain.size--;
    if (!is_mail_domain(domain))
        return (finding){0};
    cm_str mailbox = skip_while(tail_while(at.before, is_in_mailbox), is_quote);
    return mailbox.size ? (finding){between(mailbox.data, end_of(domain)), "[email]"}
                        : (finding){0};
}

// A name with spaces is told from the words after it by a slash or a quote, or by its capitals.
static cm_str take_folder(cm_str rest) {
    enum { MOST_SPACES = 3 };
    cm_str whole = head_while(rest, is_in_folder);
    char next = first_of(cm_str_skip(rest, whole.size));
    size_t spaces = 0;
    for (size_t i = 0; i < whole.size; i++)
        spaces += whole.data[i] == ' ';
    if ((is_slash(next) || next == '"') && spaces <= MOST_SPACES && is_in_word(first_of(whole)) &&
        (is_alphanumeric(last_of(whole)) || cm_is_one_of(last_of(whole), ".)")))
        return whole;
    cm_str name = head_while(whole, is_in_word);
    for (cm_str more = cm_str_skip(whole, name.size); name.size && cm_str_eat(&more, " ");) {
        char c = first_of(more);
        if (!is_letter(c) || (c >= 'a' && c <= 'z'))
            break;
        more = skip_while(more, is_in_word);
        name = between(name.data, more.data);
    }
    while (is_quote(last_of(name)) || last_of(name) == '.')
        name.size--;
    return name;
}

// Whether `home` or `users`, between these two parts of a path, is a folder of source code. Being
// relative is not enough, since ../../home/ann and mnt/c/Users/ann are relative too.
static bool is_source_folder(cm_str outer, cm_str inner) {
    enum { LONGEST_PATH = 256 };
    static const char *const roots[] = {"src", "source",     "sources", "include", "lib",
                                        "app", "components", "test",    "tests",   NULL};
    static const char *const extensions[] = {"c",  "cc", "cpp", "cxx", "h",     "hh",   "hpp",
                                             "m",  "mm", "rs",  "go",  "swift", "java", "kt",
                                             "cs", "py", "js",  "ts",  "dart",  NULL};
    if (!is_in_name(last_of(outer)))
        return false;
    cm_str path = tail_while(tail(outer, LONGEST_PATH), is_in_path);
    while (first_of(path) == '.')
        path = skip_while(cm_str_skip(path, 1), is_slash);
    if (is_any_nocase(head_while(path, is_in_name), roots))
        return true;
    cm_str file = cm_str_trim_end(head_while(inner, is_in_name), ".");
    return !is_slash(first_of(cm_str_skip(inner, file.size))) &&
           is_any_nocase(cm_str_skip(file, cm_str_find_last(file, ".") + 1), extensions);
}

static finding find_home(place at) {
    static const char *const homes[] = {"home",     "users",     "documents and settings",
                                        "docume~1", "run/media", NULL};
    for (const char *const *home = homes; *home; home++) {
        if (!ends_nocase(at.before, *home))
            continue;
        cm_str outer = cm_str_head(at.before, at.before.size - strlen(*home));
        size_t slashes = tail_while(outer, is_slash).size;
        if (!slashes)
            break;
        outer.size -= slashes;
        cm_str rest = skip_while(at.rest, is_slash);
        return is_source_folder(outer, rest) ? (finding){0}
                                             : (finding){take_folder(rest), "[user]"};
    }
    return (finding){0};
}

// The `user:password` of a URL.
static finding find_login(cm_str rest) {
    cm_str host = head_while(rest, is_in_host);
    size_t size = cm_str_find_last(host, "@");
    return (finding){cm_str_head(host, size < host.size ? size : 0), CM_MASKED_SECRET};
}

// What stands before the closing `quote`, or up to the line's end.
static cm_str take_until(cm_str text, char quote) {
    size_t size = 0;
    while (size < text.size && text.data[size] != quote && text.data[size] != '\n')
        size += text.data[size] == '\\' ? 2 : 1;
    return cm_str_head(text, size);
}

static cm_str take_quoted(cm_str text) { return take_until(cm_str_skip(text, 1), text.data[0]); }
static bool starts_quoted(cm_str text) {
    return is_quote(first_of(text)) || cm_str_starts(text, "\\\"");
}

static cm_str take_value(cm_str rest) {
    static const char *const schemes[] = {"bearer", "basic", "token", "digest", "negotiate", NULL};
    if (cm_str_eat(&rest, "\\\"")) // JSON within JSON.
        return cm_str_head(rest, cm_str_find(rest, "\\\""));
    if (is_quote(first_of(rest)))
        return take_quoted(rest);
    cm_str value = head_while(rest, is_in_value);
    value.size -= tail_while(value, is_quote).size;
    cm_str next = skip_spaces(cm_str_skip(rest, value.size));
    if (is_any_nocase(value, schemes) && next.size)
        return is_quote(next.data[0]) ? take_quoted(next) : head_while(next, is_in_value);
    // A debugger prints a pointer, and then its text.
    if (cm_str_starts(value, "0x") && (cm_str_eat(&next, "L"), cm_str_starts(next, "\"")))
        return cm_str_or(take_quoted(next), value);
    return value;
}

static bool is_beside_name(char c) { return is_blank(c) || is_quote(c) || c == '\\' || c == ']'; }

// As in `cookie_jar.cc:12` and `TokenStream: out of range`.
static bool is_message(cm_str name, cm_str rest) {
    if (is_quote(*end_of(name)) || starts_quoted(rest))
        return false;
    bool is_file = cm_str_holds(tail(name, strlen(".cpp")), ".");
    return is_file || is_blank(first_of(skip_while(rest, is_letter)));
}

// NAME=VALUE or NAME: VALUE, where the name says that it is secret.
static finding find_named_secret(place at) {
    enum { SHORTEST_TOKEN = 8 };
    char sign = at.rest.data[0];
    cm_str rest = cm_str_skip(at.rest, 1);
    if (first_of(rest) == sign) // `::` and `==` are code.
        return (finding){0};
    if (sign == ':' && cm_str_eat(&rest, "//"))
        return find_login(rest);
    at.before.size -= tail_while(at.before, is_beside_name).size;
    cm_str name = tail_while(tail(at.before, CM_LONGEST_NAME), is_in_name);
    cm_name_kind kind = cm_name_kind_of(name);
    if (kind == CM_NAME_HARMLESS)
        return (finding){0};
    cm_str_eat(&rest, ">");
    cm_str value = skip_while(rest, is_blank);
    if (kind == CM_NAME_MAYBE_SECRET && sign == ':' && is_message(name, value))
        return (finding){0};
    char opening = last_of(between(at.before.data, name.data));
    if (kind != CM_NAME_SECRET_HEADER || starts_quoted(value))
        value = take_value(value);
    else if (is_quote(opening) && *end_of(name) == sign) // As in -H 'Cookie: a=1'.
        value = take_until(value, opening);
    else
        value = head_while(value, is_in_line);
    // As a parser's "unexpected token: }".
    bool is_syntax = sign == ':' && cm_str_is_nocase(name, "token") && is_blank(first_of(rest)) &&
                     !is_quote(*end_of(name)) && value.size < SHORTEST_TOKEN;
    return is_syntax ? (finding){0} : (finding){value, CM_MASKED_SECRET};
}

// --NAME VALUE, also in a list of quoted arguments.
static finding find_secret_option(place at) {
    if (is_in_name(last_of(at.before)))
        return (finding){0};
    cm_str name = head_while(at.rest, is_in_name), rest = cm_str_skip(at.rest, name.size);
    if (is_quote(first_of(rest)) && first_of(cm_str_skip(rest, 1)) == ',')
        rest = cm_str_skip(rest, 2);
    else if (skip_spaces(rest).size == rest.size)
        return (finding){0};
    rest = skip_spaces(rest);
    while (cm_str_eat(&name, "-"))
        continue;
    if (cm_is_one_of(first_of(rest), "-:=") || cm_name_kind_of(name) == CM_NAME_HARMLESS)
        return (finding){0};
    return (finding){take_value(rest), CM_MASKED_SECRET};
}

// <NAME>VALUE</NAME>. The end tag tells it from a type such as vector<Token>.
static finding find_secret_element(place at) {
    cm_str rest = cm_str_skip(at.rest, 1), inner = cm_str_head(rest, cm_str_find(rest, "<"));
    rest = cm_str_skip(rest, inner.size);
    bool is_data = cm_str_eat(&rest, "<![CDATA[");
    if (!is_data && !cm_str_starts(rest, "</"))
        return (finding){0};
    cm_str tag = cm_str_cut(&inner, ">"), name = tail_while(cm_str_cut(&tag, " "), is_in_name);
    if (cm_name_kind_of(name) == CM_NAME_HARMLESS || first_of(cm_str_skip(at.rest, 1)) == '/')
        return (finding){0};
    return (finding){is_data ? cm_str_cut(&rest, "]]>") : inner, CM_MASKED_SECRET};
}

static finding find_bearer_token(place at) {
    cm_str word = cm_str_head(at.rest, strlen("bearer"));
    if (!ends_nocase(word, "bearer"))
        return (finding){0};
    cm_str rest = skip_spaces(cm_str_skip(at.rest, word.size));
    if (rest.data == end_of(word) && !cm_str_eat(&rest, "+")) // A form's space is `+`.
        return (finding){0};
    if (cm_str_is_nocase(head_while(rest, is_in_name), "token"))
        rest = skip_while(cm_str_skip(rest, strlen("token")), is_blank);
    if (cm_is_one_of(first_of(rest), ":=")) // The sign of a named secret.
        return (finding){0};
    return (finding){take_value(rest), CM_MASKED_SECRET};
}

// A JSON Web Token: three runs of base64, of which the first two start as `{"` does.
static finding find_web_token(place at) {
    if (!cm_str_ends(at.before, "ey"))
        return (finding){0};
    at.before.size -= 2;
    if (is_in_name(last_of(at.before)))
        return (finding){0};
    cm_str token = head_while(between(end_of(at.before), end_of(at.rest)), is_in_name);
    return (finding){cm_str_holds(token, ".eyJ") ? token : (cm_str){0}, CM_MASKED_SECRET};
}

static finding find_private_key(place at) {
    enum { LONGEST_HEADING = 48 };
    cm_str heading = cm_str_head(at.rest, LONGEST_HEADING);
    size_t size = cm_str_find(heading, "PRIVATE KEY-----");
    if (size == heading.size)
        return (finding){0};
    cm_str key = cm_str_skip(at.rest, size + strlen("PRIVATE KEY-----"));
    return (finding){cm_str_head(key, cm_str_find(key, "-----END")), CM_MASKED_SECRET};
}

// Many services start their tokens with a mark, so that a leaked one is found.
static finding find_marked_token(place at) {
    enum { LONGEST_MARK = 8, SHORTEST_TOKEN = 20 };
    static const char *const marks[] = {"ghp_",        "gho_",   "ghu_",     "ghs_",     "ghr_",
                                        "github_pat_", "glpat-", "sk_live_", "rk_live_", "sntrys_",
                                        "sntryu_",     "xoxb-",  "xoxp-",    "xoxa-",    "AKIA",
                                        "AIza",        NULL};
    cm_str word = tail_while(tail(at.before, LONGEST_MARK), is_alphanumeric);
    cm_str token = between(word.data, end_of(at.rest));
    if (!word.size || !cm_str_starts_any(token, marks))
        return (finding){0};
    token = cm_str_trim_end(head_while(token, is_in_name), ".");
    return (finding){token.size >= SHORTEST_TOKEN ? token : (cm_str){0}, CM_MASKED_SECRET};
}

static finding find_at_dash(place at) {
    if (cm_str_starts(at.rest, "-----BEGIN "))
        return find_private_key(at);
    return is_alphanumeric(last_of(at.before)) ? find_marked_token(at) : find_secret_option(at);
}

// Names that are harmless elsewhere hold a secret in a URL's query.
static finding find_query_secret(place at) {
    cm_str rest = cm_str_skip(at.rest, 1);
    return cm_str_eat(&rest, "key=") || cm_str_eat(&rest, "sig=")
               ? (finding){take_value(rest), CM_MASKED_SECRET}
               : (finding){0};
}

// As in ~ann/a.txt. The slash tells it from a destructor, and the letter from "~5/s".
static finding find_home_by_name(place at) {
    cm_str rest = cm_str_skip(at.rest, 1), name = head_while(rest, is_in_name);
    bool is_home = !is_in_name(last_of(at.before)) && is_letter(first_of(name)) &&
                   first_of(cm_str_skip(rest, name.size)) == '/';
    return (finding){is_home ? name : (cm_str){0}, "[user]"};
}

static finding (*const finders[256])(place at) = {
    ['@'] = find_address,        ['/'] = find_home,         ['\\'] = find_home,
    [':'] = find_named_secret,   ['='] = find_named_secret, ['B'] = find_bearer_token,
    ['b'] = find_bearer_token,   ['J'] = find_web_token,    ['-'] = find_at_dash,
    ['<'] = find_secret_element, ['_'] = find_marked_token, ['I'] = find_marked_token,
    ['?'] = find_query_secret,   ['&'] = find_query_secret, ['~'] = find_home_by_name,
};

static finding find_first(cm_str text) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t sign = (uint8_t)text.data[i];
        if (!finders[sign])
            continue;
        finding found = finders[sign]((place){{text.data, i}, {text.data + i, text.size - i}});
        if (found.text.size)
            return found;
    }
    return (finding){0};
}

// Takes one byte from text that is not empty, which may spell it as a URL does.
static char take_decoded(cm_str *text) {
    const char *at = text->data;
    bool is_escape =
        at[0] == '%' && text->size >= 3 && cm_hex_value(at[1]) >= 0 && cm_hex_value(at[2]) >= 0;
    *text = cm_str_skip(*text, is_escape ? 3 : 1);
    return (char)(is_escape ? cm_hex_value(at[1]) * 16 + cm_hex_value(at[2]) : at[0]);
}

// Takes from `text` what spells the next `size` bytes.
static cm_str take_spelling(cm_str *text, size_t size, bool is_encoded) {
    const char *start = text->data;
    if (!is_encoded)
        *text = cm_str_skip(*text, size);
    for (; is_encoded && size; size--)
        take_decoded(text);
    return between(start, text->data);
}

// Masks in `text` what is found in `plain`, which is the same text or its decoded form.
static cm_str mask(cm_str text, cm_str plain, cm_arena *arena) {
    finding found = find_first(plain);
    if (!found.text.size)
        return text;
    bool is_encoded = plain.size < text.size;
    CM_SCOPED(cm_buf) masked = {0};
    for (; found.text.size; found = find_first(plain)) {
        size_t kept = between(plain.data, found.text.data).size;
        cm_buf_add_str(&masked, take_spelling(&text, kept, is_encoded));
        cm_buf_add(&masked, found.stand_in);
        take_spelling(&text, found.text.size, is_encoded);
        plain = between(end_of(found.text), end_of(plain));
    }
    cm_buf_add_str(&masked, text);
    return cm_arena_copy(arena, cm_buf_str(&masked));
}

cm_str cm_mask_text(cm_str text, cm_arena *arena) {
    // The text as it stands comes first, since decoding would split `password=a%20b`.
    text = mask(text, text, arena);
    if (!text.size || !memchr(text.data, '%', text.size))
        return text;
    CM_SCOPED(cm_buf) decoded = {0};
    for (cm_str rest = text; rest.size;)
        cm_buf_add_char(&decoded, take_decoded(&rest));
    return decoded.size < text.size ? mask(text, cm_buf_str(&decoded), arena) : text;
}
