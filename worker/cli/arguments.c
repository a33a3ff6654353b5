#include "cli/arguments.h"

#include <inttypes.h>

#include "process/child.h"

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

// `a=1 b=2` would set `a` to all the rest. A secret may hold such text, so there it counts only if
// the key has a dot and the variable has no other line.
static bool check_one_setting(const char *variable, cm_str line, bool is_only_line, cm_error *err) {
    cm_str key = cm_str_cut(&line, "=");
    bool is_secret =
        cm_str_ends(key, "password") || cm_str_ends(key, "secret") || cm_str_ends(key, ".config");
    for (const char *at = line.data; at < line.data + line.size; at++) {
        cm_str next = {at + 1, strspn(at + 1, "abcdefghijklmnopqrstuvwxyz0123456789._")};
        bool is_key = cm_is_one_of(*at, " \t,;") && next.size && next.data[next.size] == '=';
        if (is_key && (!is_secret || (is_only_line && cm_str_holds(next, "."))))
            return cm_fail(err, CM_USAGE,
                           "%s takes one setting to a line: start a new line at %.*s=", variable,
                           CM_STR_ARG(next));
    }
    return true;
}

static bool take_lines(cm_arguments *args, const cm_flag *flag, const char *variable, cm_str text,
                       cm_error *err) {
    bool is_checked = strchr(flag->value, '=') && !getenv(CM_CHILD_VARIABLE);
    for (cm_str rest = text, line; cm_str_next_line(&rest, &line);) {
        line = cm_arena_copy(&args->arena, cm_str_trim(line));
        if (is_checked && !check_one_setting(variable, line, line.size == text.size, err))
            return false;
        if (line.size)
            CM_VEC_PUSH(&args->given, (cm_given_flag){flag, line.data});
    }
    return true;
}

static bool is_any_of(cm_str text, const char *words) {
    for (cm_str rest = cm_str_of(words); rest.size;)
        if (cm_str_equal_nocase(text, cm_str_next_word(&rest)))
            return true;
    return false;
}

static bool take_variable(cm_arguments *args, const cm_flag *flag, cm_error *err) {
    CM_SCOPED(cm_buf) name = {0};
    cm_str text = cm_str_trim(cm_str_of(getenv(variable_of(flag, &name))));
    if (!text.size && flag->is_required)
        return cm_fail(err, CM_USAGE, "--%s %s is required, or the variable %s", flag->name,
                       flag->value, name.data);
    if (!text.size || (!flag->value && is_any_of(text, "0 false no off")))
        return true;
    if (!flag->value && !is_any_of(text, "1 true yes on"))
        return cm_fail(err, CM_USAGE, "%s must be true or false", name.data);
    if (flag->value && flag->repeats)
        return take_lines(args, flag, name.data, text, err);
    CM_VEC_PUSH(&args->given, (cm_given_flag){flag, cm_arena_copy(&args->arena, text).data});
    return true;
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

cm_arguments cm_arguments_copy(const cm_arguments *args) {
    cm_arguments copy = {0};
    for (size_t i = 0; i < args->given.count; i++)
        CM_VEC_PUSH(&copy.given, args->given.items[i]);
    return copy;
}

const char *cm_arguments_default(cm_arguments *args, const cm_flag *flag, const char *value) {
    if (!cm_flag_is_set(args, flag))
        CM_VEC_PUSH(&args->given,
                    (cm_given_flag){flag, cm_arena_copy(&args->arena, cm_str_of(value)).data});
    return cm_flag_text(args, flag, NULL);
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
    cm_texts all = cm_inherited_environment();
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
    if (!text)
        return true;
    if (cm_str_to_decimal(cm_str_trim(cm_str_of(text)), value) && *value >= least && *value <= most)
        return true;
    return cm_fail(err, CM_USAGE,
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
