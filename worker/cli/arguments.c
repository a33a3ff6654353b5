#include "cli/arguments.h"

#include <inttypes.h>
#include <unistd.h>

void cm_arguments_deinit(cm_arguments *args) {
    free(args->given.items);
    free((void *)args->operands.items);
    cm_arena_deinit(&args->arena);
}

static const char *dashes_of(const cm_flag *flag) { return flag->name[1] ? "--" : "-"; }

static const char *variable_of(const cm_flag *flag, cm_buf *name) {
    cm_buf_add(name, "CRASHMILL_");
    for (const char *at = flag->name; *at; at++)
        cm_buf_add_char(name, (char)(*at == '-' ? '_' : cm_is_letter(*at) ? *at & ~32 : *at));
    return cm_buf_cstr(name);
}

static bool take_flag(cm_arguments *args, const cm_flag *const *flags, char ***next, char **end,
                      cm_error *err) {
    cm_str word = cm_str_of(*(*next)++), name = word;
    bool is_long = cm_str_eat(&name, "--");
    name = is_long ? cm_str_head(name, cm_str_find(name, "=")) : (cm_str){word.data + 1, 1};
    while (*flags && !cm_str_is(name, (*flags)->name))
        flags++;
    const cm_flag *flag = *flags;
    if (!flag) // The value is left out, because it may be a secret.
        return cm_fail(err, CM_USAGE, "unknown flag %.*s",
                       CM_STR_ARG(cm_str_head(word, cm_str_find(word, "="))));
    const char *rest = name.data + name.size, *value = *rest ? rest + (*rest == '=') : NULL;
    if (!flag->value && value)
        return cm_fail(err, CM_USAGE, "--%s takes no value", flag->name);
    if (flag->value && !value && *next < end && strncmp(**next, "--", 2) != 0)
        value = *(*next)++;
    if (flag->value && (!value || !*value))
        return cm_fail(err, CM_USAGE, "%s%s needs a value: %s", dashes_of(flag), flag->name,
                       flag->value);
    CM_VEC_PUSH(&args->given, (cm_given_flag){flag, value ? value : ""});
    return true;
}

// Values part at line ends, and at a space, comma or semicolon that stands before "key=". A secret
// may hold those, so it lasts to its line's end, or in a lone line to a key with a dot.
static size_t first_value_size(cm_str text, bool has_lines) {
    cm_str key = cm_str_head(text, cm_str_find(text, "="));
    bool is_secret =
        cm_str_ends(key, "password") || cm_str_ends(key, "secret") || cm_str_ends(key, ".config");
    for (size_t i = 0; i < text.size; i++) {
        const char *next = text.data + i + 1;
        size_t key_size = strspn(next, "abcdefghijklmnopqrstuvwxyz0123456789._");
        bool may_part = !is_secret || (!has_lines && memchr(next, '.', key_size));
        if (text.data[i] == '\n' ||
            (may_part && strchr(" ,;", text.data[i]) && key_size && next[key_size] == '='))
            return i;
    }
    return text.size;
}

static bool take_variable(cm_arguments *args, const cm_flag *flag, cm_error *err) {
    CM_SCOPED(cm_buf) name = {0};
    cm_str text = cm_str_trim(cm_str_of(getenv(variable_of(flag, &name))));
    if (!flag->value) {
        if (!text.size || cm_str_is(text, "0") || cm_str_is_nocase(text, "false") ||
            cm_str_is_nocase(text, "no") || cm_str_is_nocase(text, "off"))
            return true;
        if (!cm_str_is(text, "1") && !cm_str_is_nocase(text, "true") &&
            !cm_str_is_nocase(text, "yes") && !cm_str_is_nocase(text, "on"))
            return cm_fail(err, CM_USAGE, "%s must be true or false", name.data);
    }
    for (bool has_lines = cm_str_holds(text, "\n"); text.size;) {
        size_t size = flag->repeats ? first_value_size(text, has_lines) : text.size;
        cm_str value = cm_str_trim(cm_str_head(text, size));
        text = cm_str_skip(text, size + 1);
        if (text.size && (cm_str_ends(value, ",") || cm_str_ends(value, ";")))
            value.size--;
        if (value.size)
            CM_VEC_PUSH(&args->given,
                        (cm_given_flag){flag, cm_arena_copy(&args->arena, value).data});
    }
    return !flag->is_required || cm_flag_is_set(args, flag) ||
           cm_fail(err, CM_USAGE, "--%s %s is required, or the variable %s", flag->name,
                   flag->value, name.data);
}

bool cm_arguments_parse(cm_arguments *args, const cm_flag *const *flags, int count, char **words,
                        cm_error *err) {
    bool flags_ended = false;
    for (char **next = words, **end = words + count; next < end;) {
        if (flags_ended || (*next)[0] != '-' || !(*next)[1]) {
            CM_VEC_PUSH(&args->operands, *next);
            next++;
        } else if (strcmp(*next, "--") == 0) {
            flags_ended = true;
            next++;
        } else if (strcmp(*next, "--help") == 0 || strcmp(*next, "-h") == 0) {
            return args->wants_help = true;
        } else if (!take_flag(args, flags, &next, end, err)) {
            return false;
        }
    }
    for (; *flags; flags++)
        if (!cm_flag_is_set(args, *flags) && !take_variable(args, *flags, err))
            return false;
    return true;
}

void cm_flags_describe(const cm_flag *const *flags, cm_buf *out) {
    enum { WIDTH = 28 };
    for (; *flags; flags++) {
        const cm_flag *flag = *flags;
        size_t start = out->size;
        cm_buf_printf(out, "  %s%s %s", dashes_of(flag), flag->name,
                      flag->value ? flag->value : "");
        cm_buf_printf(out, "%*s %s\n", (int)(WIDTH - CM_MIN(out->size - start, WIDTH)), "",
                      flag->help);
    }
}

static bool is_same(const cm_flag *a, const cm_flag *b) { return strcmp(a->name, b->name) == 0; }

const char *cm_flag_text(const cm_arguments *args, const cm_flag *flag, const char *otherwise) {
    for (size_t i = 0; i < args->given.count; i++)
        if (is_same(args->given.items[i].flag, flag))
            otherwise = args->given.items[i].value;
    return otherwise;
}

cm_texts cm_flag_texts(const cm_arguments *args, const cm_flag *flag) {
    cm_texts texts = {0};
    for (size_t i = 0; i < args->given.count; i++)
        if (is_same(args->given.items[i].flag, flag))
            CM_VEC_PUSH(&texts, args->given.items[i].value);
    return texts;
}

cm_texts cm_arguments_as_environment(const cm_arguments *args, cm_arena *arena) {
    cm_texts all = {0};
    for (char **each = environ; *each; each++)
        if (!cm_str_starts(cm_str_of(*each), "CRASHMILL_"))
            CM_VEC_PUSH(&all, *each);
    for (size_t i = 0; i < args->given.count; i++) {
        const cm_flag *flag = args->given.items[i].flag;
        if (cm_flag_text(args, flag, NULL) != args->given.items[i].value)
            continue; // It comes again.
        CM_SCOPED(cm_buf) text = {0};
        variable_of(flag, &text);
        cm_buf_add(&text, flag->value ? "=" : "=true");
        for (size_t each = flag->repeats ? 0 : i; each <= i && flag->value; each++)
            if (is_same(args->given.items[each].flag, flag))
                cm_buf_printf(&text, "%s\n", args->given.items[each].value);
        CM_VEC_PUSH(&all, cm_arena_copy(arena, cm_buf_str(&text)).data);
    }
    CM_VEC_PUSH(&all, NULL);
    return all;
}

bool cm_flag_number(const cm_arguments *args, const cm_flag *flag, uint64_t least, uint64_t most,
                    uint64_t *value, cm_error *err) {
    const char *text = cm_flag_text(args, flag, NULL);
    return !text ||
           (cm_str_to_decimal(cm_str_trim(cm_str_of(text)), value) && *value >= least &&
            *value <= most) ||
           cm_fail(err, CM_USAGE,
                   "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                   flag->name, least, most, text);
}

bool cm_flag_milliseconds(const cm_arguments *args, const cm_flag *flag, int64_t *value,
                          cm_error *err) {
    const char *text = cm_flag_text(args, flag, NULL);
    if (!text)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "s") != 0) || !(seconds >= 0 && seconds < 1e9))
        return cm_fail(err, CM_USAGE, "--%s takes a number of seconds, not '%s'", flag->name, text);
    *value = (int64_t)(seconds * 1000);
    return true;
}
