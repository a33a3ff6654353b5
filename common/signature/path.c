#include "signature/path.h"

#include "signature/brackets.h"

#define LAMBDA "{lambda}"

enum { MOST_NESTING = 8 };

typedef struct {
    cm_str rest;
    cm_buf *out;
    size_t start;     // Where this path begins in `out`.
    size_t last_word; // What stands before it is a return type, if this is a declaration.
    bool is_declaration, ended;
    int nesting;
} scanner;

static void scan(cm_str text, cm_buf *out, int nesting);

static bool is_one_of(cm_str word, const char *const *words) {
    while (*words && !cm_str_is_nocase(word, *words))
        words++;
    return *words != NULL;
}

static cm_str written(const scanner *at) { return cm_str_skip(cm_buf_str(at->out), at->start); }

static bool at_component_start(const scanner *at) {
    return at->out->size == at->last_word || cm_str_ends(written(at), "::");
}

static cm_str take(scanner *at, size_t size) {
    cm_str taken = cm_str_head(at->rest, size);
    at->rest = cm_str_skip(at->rest, size);
    return taken;
}

static cm_str peek_word(cm_str text) {
    size_t size = 0;
    while (size < text.size && cm_is_name_character(text.data[size]))
        size++;
    return cm_str_head(text, size);
}

// Returns what is between the brackets.
static cm_str take_group(scanner *at) {
    cm_str inner = cm_str_skip(take(at, cm_group_size(at->rest)), 1);
    return cm_str_head(inner, inner.size - (inner.size > 0));
}

static void drop_component(scanner *at) {
    if (!cm_str_eat(&at->rest, "::") && cm_str_ends(written(at), "::"))
        at->out->size -= 2;
}

static bool is_numbered(cm_str word, const char *prefix) {
    uint64_t number;
    return cm_str_eat(&word, prefix) && cm_str_to_decimal(word, &number);
}

static bool is_hidden_scope(cm_str word) {
    static const char *const names[] = {"__ndk1", "__cxx11", "__Cr", "_V2", "_GLOBAL__N_1", NULL};
    return is_numbered(word, "__") || is_numbered(word, "__l") || is_one_of(word, names) ||
           (word.size == 11 && cm_str_starts(word, "A0x"));
}

static void add_conversion_type(scanner *at) {
    static const char *const keywords[] = {"class", "struct", "enum", "__ptr64", NULL};
    while (at->rest.size && at->rest.data[0] != '(') {
        cm_str word = peek_word(at->rest);
        if (at->rest.data[0] == '<' || cm_str_starts(at->rest, "[abi:")) {
            take_group(at);
        } else if (!word.size) {
            char c = take(at, 1).data[0];
            if (c != ' ')
                cm_buf_add_char(at->out, c);
        } else {
            take(at, word.size);
            if ((is_hidden_scope(word) && cm_str_eat(&at->rest, "::")) || is_one_of(word, keywords))
                continue;
            cm_buf_add(at->out, cm_str_ends(written(at), ":") ? "" : " ");
            cm_buf_add_str(at->out, word);
        }
    }
}

static void read_operator(scanner *at) {
    cm_str symbol = cm_str_trim(at->rest);
    size_t size = cm_operator_size(symbol);
    if (cm_str_starts(symbol, "()") && cm_str_ends(written(at), LAMBDA "::")) {
        at->out->size -= 2;
        at->rest = cm_str_skip(symbol, size);
        return;
    }
    cm_buf_add(at->out, "operator");
    if (size) {
        at->rest = symbol;
        cm_buf_add_str(at->out, take(at, size));
        at->rest = cm_str_trim(at->rest);
        if (cm_str_starts(at->rest, "<"))
            take_group(at);
    } else if (cm_str_starts(at->rest, " ")) {
        add_conversion_type(at);
    }
}

static void read_word(scanner *at) {
    static const char *const invokers[] = {"_FUN", "__invoke", NULL};
    static const char *const type_operators[] = {"decltype", "typeof", "__attribute__", NULL};
    cm_str word = take(at, peek_word(at->rest).size);
    if (cm_str_is(word, "operator") && !cm_str_ends(written(at), ".")) {
        read_operator(at);
    } else if (word.data[0] != '$' && is_hidden_scope(word) && cm_str_eat(&at->rest, "::")) {
        return;
    } else if (is_numbered(word, "$_")) {
        cm_buf_add(at->out, LAMBDA);
    } else if (cm_str_ends(written(at), LAMBDA "::") && is_one_of(word, invokers)) {
        at->out->size -= 2;
    } else if (is_one_of(word, type_operators) && cm_str_starts(cm_str_trim(at->rest), "(")) {
        at->rest = cm_str_trim(at->rest);
        take_group(at);
    } else {
        cm_buf_add_str(at->out, word);
    }
}

static bool eat_qualifier(scanner *at, bool after_parameters) {
    static const char *const words[] = {"const",    "volatile", "restrict", "__restrict", "__ptr64",
                                        "noexcept", "mutable",  "infix",    NULL};
    cm_str rest = cm_str_trim(at->rest), word = peek_word(rest);
    if (after_parameters && cm_str_starts(rest, "&"))
        word = cm_str_head(rest, 1);
    else if (!is_one_of(word, words))
        return false;
    at->rest = cm_str_skip(rest, word.size);
    return true;
}

static void start_word(scanner *at) {
    if (written(at).size && !cm_str_ends(written(at), " "))
        cm_buf_add_char(at->out, ' ');
    at->last_word = at->out->size;
}

static void read_space(scanner *at) {
    static const char *const conventions[] = {"__cdecl",    "__thiscall",   "__stdcall",
                                              "__fastcall", "__vectorcall", NULL};
    if (eat_qualifier(at, false))
        return;
    at->rest = cm_str_trim(at->rest);
    at->is_declaration |= is_one_of(peek_word(at->rest), conventions);
    if (!at->rest.size || at->rest.data[0] == '[')
        return;
    if (cm_str_starts(at->rest, "(*") || cm_str_starts(at->rest, "(&") ||
        cm_str_starts(at->rest, "(__cdecl")) {
        take(at, 1); // It returns a pointer to a function or an array, and its name is inside.
    } else if (at->rest.data[0] == '(' && !cm_str_starts(at->rest, "(anonymous")) {
        return;
    }
    start_word(at);
}

static void read_parentheses(scanner *at) {
    cm_str inner = take_group(at);
    if (cm_str_is(inner, "anonymous namespace")) {
        drop_component(at);
    } else if (cm_str_starts(inner, "lambda at ") || cm_str_is(inner, "anonymous class")) {
        cm_buf_add(at->out, LAMBDA);
    } else if (cm_str_starts(inner, "extension in ")) {
        cm_str_eat(&at->rest, ":");
    } else if (cm_str_ends(written(at), ".") && cm_str_holds(inner, " in ")) {
        cm_buf_add_str(at->out, cm_str_head(inner, cm_str_find(inner, " in "))); // Swift's private.
    } else if (cm_str_ends(written(at), ".")) {                                  // Go's receiver.
        cm_buf_add_char(at->out, '(');
        cm_buf_add_str(at->out, cm_str_head(inner, cm_str_find(inner, "[")));
        cm_buf_add_char(at->out, ')');
    } else {
        at->is_declaration = true;
        while (eat_qualifier(at, true))
            continue;
        at->ended = !cm_str_starts(at->rest, "::");
    }
}

static void add_rust_type(scanner *at, cm_str type) {
    type.size = cm_find_outside_groups(type, " as ");
    while (cm_str_eat(&type, "&") || cm_str_eat(&type, "mut ") || cm_str_eat(&type, "dyn ") ||
           cm_str_eat(&type, "*const ") || cm_str_eat(&type, "*mut "))
        continue;
    type.size = cm_find_outside_groups(type, " + ");
    if (cm_str_starts(type, "[") || cm_str_starts(type, "("))
        cm_buf_add(at->out, type.data[0] == '[' ? "slice" : "tuple");
    else
        scan(type, at->out, at->nesting + 1);
}

static void read_angles(scanner *at) {
    bool is_component = at_component_start(at), is_first = at->out->size == at->last_word;
    bool is_java_name = cm_str_ends(written(at), ".");
    cm_str inner = take_group(at);
    if (is_java_name && (cm_str_is(inner, "init") || cm_str_is(inner, "clinit")))
        cm_buf_printf(at->out, "<%.*s>", CM_STR_ARG(inner));
    else if (!is_component)
        at->is_declaration = true;
    else if (cm_str_starts(inner, "lambda") && !cm_str_starts(inner, "lambda_invoker") &&
             !cm_str_holds(cm_str_head(inner, cm_str_find(inner, "(")), "::"))
        cm_buf_add(at->out, LAMBDA);
    else if (is_first && !cm_str_is(inner, "unnamed"))
        add_rust_type(at, inner);
    else
        drop_component(at);
}

// MSVC calls an inlined constructor "{ctor}", and the same one by its class where it is not
// inlined.
static void add_class_name(scanner *at, const char *prefix) {
    size_t end = at->out->size - 2, start = end;
    while (start > at->start && cm_is_name_character(at->out->data[start - 1]))
        start--;
    cm_buf_add(at->out, prefix);
    cm_buf_room(at->out, end - start);
    cm_buf_add_bytes(at->out, at->out->data + start, end - start);
}

static void read_braces(scanner *at) {
    cm_str inner = take_group(at);
    cm_str_eat(&inner, "{");
    size_t size = 0;
    while (size < inner.size && !cm_is_one_of(inner.data[size], "(#:<}"))
        size++;
    inner = cm_str_head(inner, size);
    if (cm_str_is(inner, "anonymous") || cm_str_is(inner, "shim") || cm_str_ends(inner, ".shim")) {
        drop_component(at);
        return;
    }
    if ((cm_str_is(inner, "ctor") || cm_str_is(inner, "dtor")) && cm_str_ends(written(at), "::")) {
        add_class_name(at, inner.data[0] == 'd' ? "~" : "");
        return;
    }
    cm_buf_add_char(at->out, '{');
    cm_buf_add_str(at->out, inner);
    cm_buf_add_char(at->out, '}');
}

static void read_msvc_quotes(scanner *at) {
    cm_str inner = take_group(at);
    if (cm_str_is(inner, "anonymous namespace") || cm_str_is(inner, "anonymous-namespace") ||
        is_numbered(inner, ""))
        drop_component(at);
    else if (at_component_start(at))
        scan(inner, at->out, at->nesting + 1);
}

static void read_other(scanner *at) {
    if (cm_str_eat(&at->rest, "'lambda")) {
        take(at, cm_str_find(at->rest, "'") + 1);
        if (cm_str_starts(at->rest, "<"))
            take_group(at);
        if (cm_str_starts(at->rest, "("))
            take_group(at);
        cm_buf_add(at->out, LAMBDA);
        return;
    }
    if (cm_str_starts(at->rest, "?A0x"))
        take(at, 1);
    else
        cm_buf_add_str(at->out, take(at, 1));
    // As in "char *name(int)".
    if ((cm_str_ends(written(at), "*") || cm_str_ends(written(at), "&")) &&
        peek_word(at->rest).size)
        at->last_word = at->out->size;
}

static void read_token(scanner *at) {
    char c = at->rest.data[0];
    if (cm_is_name_character(c))
        read_word(at);
    else if (cm_is_space(c))
        read_space(at);
    else if (c == '(')
        read_parentheses(at);
    else if (c == '<')
        read_angles(at);
    else if (c == '[')
        take_group(at);
    else if (c == '{')
        read_braces(at);
    else if (c == '`')
        read_msvc_quotes(at);
    else
        read_other(at);
}

static void scan(cm_str text, cm_buf *out, int nesting) {
    scanner at = {.rest = cm_str_trim(text),
                  .out = out,
                  .start = out->size,
                  .last_word = out->size,
                  .nesting = nesting};
    while (at.rest.size && !at.ended && nesting < MOST_NESTING)
        read_token(&at);
    // Words without parameters are a phrase, such as "scalar deleting destructor".
    if (at.is_declaration && at.last_word > at.start && at.last_word < out->size) {
        memmove(out->data + at.start, out->data + at.last_word, out->size - at.last_word);
        out->size -= at.last_word - at.start;
    }
}

void cm_add_function_path(cm_str function, cm_buf *out) { scan(function, out, 0); }
