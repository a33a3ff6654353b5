#include "signature/rules.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/pasted.h"
#include "base/text.h"
#include "model/verdict.h"
#include "signature/defaults.h"
#include "signature/dialects.h"
#include "signature/middleware.h"
#include "signature/normalise.h"

struct cm_rules {
    CM_VEC(cm_project_rules *) sections; // The first holds everywhere.
    cm_project_rules dialects[CM_DIALECT_COUNT];
    cm_arena arena;
    bool strict;
    cm_buf directives, name; // The directives as we understood them, which the name is a hash of.
};

typedef struct {
    cm_rules *rules;
    cm_project_rules *section;
    const char *source;
    size_t line;
} reader;

// The later kinds have built-in rules only.
static const char *const glob_directives[] = {
    [CM_RULE_NOISE] = "noise",
    [CM_RULE_SYSTEM_IMAGE] = "noise-module",
    [CM_RULE_KEEP] = "keep",
    [CM_RULE_STOP] = "stop",
    [CM_RULE_START_AFTER] = "start-after",
    [CM_RULE_QUALIFY] = "qualify",
    [CM_RULE_MIDDLEWARE] = "middleware",
    [CM_RULE_HELPER] = "helper",
};

static bool is_for_images(cm_rule_kind kind) {
    return kind == CM_RULE_SYSTEM_IMAGE || kind == CM_RULE_COMMON_LIBRARY ||
           kind == CM_RULE_EVENT_LOOP;
}

static cm_glob parse_glob(cm_rule_kind kind, cm_str text) {
    if (is_for_images(kind))
        return (cm_glob){.image = text, .name = cm_str_of("*"), .kind = (uint8_t)kind};
    size_t split = cm_str_find(text, "!");
    if (split == text.size || cm_str_ends(cm_str_head(text, split), "operator"))
        return (cm_glob){.name = text, .kind = (uint8_t)kind};
    return (cm_glob){.image = cm_str_trim(cm_str_head(text, split)),
                     .name = cm_str_trim(cm_str_skip(text, split + 1)),
                     .kind = (uint8_t)kind};
}

static void add_defaults(cm_project_rules *section, cm_rule_kind kind, const char *const *texts) {
    for (; *texts; texts++)
        for (cm_str rest = cm_str_of(*texts); rest.size;)
            cm_glob_set_add(&section->globs[kind],
                            parse_glob(kind, cm_str_trim(cm_str_cut(&rest, ","))));
}

static cm_project_rules *section_of(const cm_rules *rules, cm_str project) {
    for (size_t i = 1; i < rules->sections.count; i++)
        if (cm_str_equal_nocase(rules->sections.items[i]->project, project))
            return rules->sections.items[i];
    return rules->sections.items[0];
}

static cm_project_rules *add_section(cm_rules *rules, cm_str project) {
    cm_project_rules *section = cm_alloc(1, sizeof *section);
    section->outer = rules->sections.count ? rules->sections.items[0] : NULL;
    section->dialects = rules->dialects;
    section->project = cm_arena_copy(&rules->arena, project);
    CM_VEC_PUSH(&rules->sections, section);
    return section;
}

static cm_str unquoted(cm_str text) {
    bool is_quoted = text.size > 2 && text.data[0] == text.data[text.size - 1] &&
                     (text.data[0] == '"' || text.data[0] == '\'');
    return is_quoted ? (cm_str){text.data + 1, text.size - 2} : text;
}

static bool read_section(reader *from, cm_str line, cm_error *err) {
    cm_str inner = cm_str_head(cm_str_skip(line, 1), line.size - 2);
    if (!cm_str_ends(line, "]") || !cm_str_is_nocase(cm_str_next_word(&inner), "project") ||
        !inner.size)
        return cm_fail(err, CM_MALFORMED, "expected [project NAME]");
    cm_str project = unquoted(cm_str_trim(inner));
    from->section = section_of(from->rules, project);
    if (!from->section->project.size)
        from->section = add_section(from->rules, project);
    return true;
}

// People paste names from stacks, with their parameters. Those are normalised as a frame's are.
static void add_name_pattern(cm_str pattern, cm_buf *out) {
    static const char star = '\xff', question_mark = '\xfe'; // They pass as letters.
    CM_SCOPED(cm_buf) masked = {0};
    for (size_t i = 0; i < pattern.size; i++) {
        char c = pattern.data[i];
        bool is_symbol =
            cm_str_ends(cm_str_head(pattern, i), "operator") || (i && pattern.data[i - 1] == '(');
        cm_buf_add_char(&masked, (char)(c == '*' && !is_symbol ? star
                                        : c == '?'             ? question_mark
                                                               : c));
    }
    cm_normalise(cm_buf_str(&masked), out);
    for (size_t i = 0; i < out->size; i++)
        if (out->data[i] == star || out->data[i] == question_mark)
            out->data[i] = out->data[i] == star ? '*' : '?';
}

static bool read_glob(reader *from, cm_rule_kind kind, cm_str text, cm_error *err) {
    cm_glob glob = parse_glob(kind, unquoted(text));
    if (!text.size || !glob.name.size)
        return cm_fail(err, CM_MALFORMED, "expected a name or a glob after the directive");
    CM_SCOPED(cm_buf) part = {0};
    add_name_pattern(glob.name, &part);
    glob.name = cm_arena_copy(&from->rules->arena, cm_buf_str(&part));
    part.size = 0;
    for (size_t i = 0; i < glob.image.size; i++)
        cm_buf_add_char(&part,
                        (char)(glob.image.data[i] == '\\' ? '/' : cm_lower(glob.image.data[i])));
    glob.image = cm_arena_copy(&from->rules->arena, cm_buf_str(&part));
    part.size = 0;
    cm_buf_printf(&part, "%s:%zu", from->source, from->line);
    glob.source = cm_arena_copy(&from->rules->arena, cm_buf_str(&part));
    cm_glob_set_add(&from->section->globs[kind], glob);
    from->section->names_folders |= kind != CM_RULE_SYSTEM_IMAGE && cm_str_holds(glob.image, "/");
    cm_buf_printf(&from->rules->directives, "%s!%s", glob.image.data, glob.name.data);
    return true;
}

static bool read_depth(reader *from, cm_str text, size_t *depth, cm_error *err) {
    uint64_t value;
    if (!cm_str_to_decimal(text, &value) || value < 1 || value > CM_MAX_SIGNATURE_DEPTH)
        return cm_fail(err, CM_MALFORMED, "expected a depth from 1 to %d, not '%.*s'",
                       CM_MAX_SIGNATURE_DEPTH, CM_STR_ARG(text));
    *depth = value;
    cm_buf_add_decimal(&from->rules->directives, value);
    return true;
}

// Fails with CM_UNSUPPORTED where the first word is no directive.
static bool read_directive(reader *from, cm_str line, cm_error *err) {
    cm_str word = cm_str_next_word(&line);
    cm_buf *understood = &from->rules->directives;
    cm_buf_add_char(understood, '\n');
    cm_buf_add_lower(understood, from->section->project);
    cm_buf_add_char(understood, '\t');
    cm_buf_add_lower(understood, word);
    cm_buf_add_char(understood, '\t');
    for (size_t i = 0; i < CM_COUNT(glob_directives); i++)
        if (cm_str_is_nocase(word, glob_directives[i]))
            return read_glob(from, (cm_rule_kind)i, line, err);
    if (cm_str_is_nocase(word, "depth"))
        return read_depth(from, line, &from->section->depth, err);
    if (cm_str_is_nocase(word, "family-depth"))
        return read_depth(from, line, &from->section->family_depth, err);
    if (!cm_str_is_nocase(word, "noise-unmapped"))
        return cm_fail(
            err, CM_UNSUPPORTED,
            "unknown directive '%.*s'; expected noise, noise-module, noise-unmapped, keep, "
            "stop, start-after, qualify, helper, middleware, depth or family-depth",
            CM_STR_ARG(word));
    from->section->unmapped_is_noise = true;
    return !line.size || cm_fail(err, CM_MALFORMED, "noise-unmapped takes no value");
}

static cm_str without_comment(cm_str line) {
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] == '#' && (i == 0 || cm_is_space(line.data[i - 1])))
            line.size = i;
    return cm_str_trim(line);
}

// A mistyped directive must not pass as one, so a title is prose or has a capital and no glob.
static bool reads_as_title(cm_str line) {
    size_t words = 0;
    for (cm_str rest = line; cm_str_next_word(&rest).size;)
        words++;
    bool has_code = cm_str_holds(line, "*") || cm_str_holds(line, "::") ||
                    cm_str_holds(line, "!") || cm_str_holds(line, "_");
    return !has_code &&
           (words > 2 || cm_lower(line.data[0]) != line.data[0] || cm_str_ends(line, ":"));
}

static void update_name(cm_rules *rules) {
    rules->name.size = 0;
    cm_buf_add(&rules->name, rules->strict ? "strict/2" : "default/2");
    if (rules->directives.size)
        cm_buf_printf(&rules->name, "+%016" PRIx64, cm_hash64(cm_buf_str(&rules->directives), 0));
}

// A pattern with a mark in it would match nothing, so it is read as it looks.
static bool read_line(reader *from, cm_str line, cm_error *err) {
    const char *mark = cm_pasted_mark(line);
    cm_str rest = line;
    if (mark && !cm_pasted_mark(cm_str_next_word(&rest))) {
        cm_log(CM_LOG_WARNING, "%s:%zu: the line has %s; it is read as plain text", from->source,
               from->line, mark);
        line = without_comment(cm_pasted_clean(line, &from->rules->arena));
    }
    if ((line.data[0] == '[' ? read_section : read_directive)(from, line, err))
        return true;
    if (cm_pasted_mark(line))
        cm_error_set(err, err->code, "the line has %s; " CM_PASTED_FIX, mark);
    return false;
}

bool cm_rules_add(cm_rules *rules, cm_str bytes, const char *source, cm_error *err) {
    cm_str text = cm_text_decode(bytes, &rules->arena), line;
    reader from = {rules, rules->sections.items[0], source, 1};
    bool is_first = true;
    for (; cm_str_next_line(&text, &line); from.line++) {
        if (!(line = without_comment(line)).size)
            continue;
        size_t size_before = rules->directives.size;
        if (!read_line(&from, line, err)) {
            if (!is_first || err->code != CM_UNSUPPORTED || !reads_as_title(line) ||
                !cm_str_trim(text).size)
                return cm_fail_in(err, "%s:%zu", source, from.line);
            cm_log(CM_LOG_WARNING, "%s:%zu: skipped as a title: %.*s", source, from.line,
                   CM_STR_ARG(line));
            rules->directives.size = size_before;
        }
        is_first = false;
    }
    update_name(rules);
    return true;
}

static bool choose(cm_rules *rules, const char *choice, cm_error *err) {
    cm_str name = cm_str_of(choice);
    if (cm_str_is_nocase(name, "strict") || cm_str_is_nocase(name, "strict/2"))
        return rules->strict = true;
    if (cm_str_is_nocase(name, "default") || cm_str_is_nocase(name, "default/2"))
        return true;
    if (cm_str_is_nocase(name, "default/1") || cm_str_is_nocase(name, "strict/1"))
        return cm_fail(err, CM_UNSUPPORTED,
                       "the rules '%s' are gone: use '%.*s2'. 'crashmill rules try' shows which "
                       "groups change, and known bugs raise no new alerts",
                       choice, (int)name.size - 1, choice);
    CM_SCOPED(cm_file) file = {0};
    if (!cm_file_load(&file, choice, err))
        return cm_fail_in(err, "the rules are not 'default/2', 'strict/2' or a readable file");
    return cm_rules_add(rules, file.bytes, choice, err);
}

static void add_dialects(cm_rules *rules) {
    cm_project_rules *tool = &rules->dialects[CM_DIALECT_TOOL];
    add_defaults(&rules->dialects[CM_DIALECT_KERNEL], CM_RULE_NOISE, cm_kernel_noise);
    add_defaults(&rules->dialects[CM_DIALECT_KERNEL], CM_RULE_STARTER, cm_kernel_starters);
    add_defaults(tool, CM_RULE_NOISE, cm_tool_noise);
    add_defaults(tool, CM_RULE_SDK_HELPER, cm_tool_sdk_helpers);
    add_defaults(tool, CM_RULE_STARTER, cm_tool_starters);
    add_defaults(tool, CM_RULE_START_AFTER, cm_tool_handlers);
    add_defaults(tool, CM_RULE_STOP, cm_tool_entry_points);
    if (rules->strict)
        return;
    add_defaults(tool, CM_RULE_SYSTEM_IMAGE, cm_tool_system_images);
    add_defaults(tool, CM_RULE_SYSTEM_SOURCE, cm_tool_system_sources);
    add_defaults(tool, CM_RULE_SYSTEM_FUNCTION, cm_tool_system_functions);
}

static void release_globs(cm_project_rules *section) {
    for (int kind = 0; kind < CM_RULE_KIND_COUNT; kind++)
        cm_glob_set_deinit(&section->globs[kind]);
}

cm_rules *cm_rules_create(const char *const *choices, size_t count, cm_error *err) {
    enum { DEPTH = 8, FAMILY_DEPTH = 1 };
    cm_rules *rules = cm_alloc(1, sizeof *rules);
    cm_project_rules *everywhere = add_section(rules, (cm_str){0});
    everywhere->depth = DEPTH;
    everywhere->family_depth = FAMILY_DEPTH;
    for (size_t i = 0; i < count; i++) {
        if (!choose(rules, choices[i], err)) {
            cm_rules_destroy(rules);
            return NULL;
        }
    }
    add_defaults(everywhere, CM_RULE_NOISE, cm_default_noise);
    add_defaults(everywhere, CM_RULE_STOP, cm_default_entry_points);
    add_defaults(everywhere, CM_RULE_STARTER, cm_default_starters);
    add_defaults(everywhere, CM_RULE_PLAIN_STARTER, cm_default_plain_starters);
    add_defaults(everywhere, CM_RULE_MIDDLEWARE, cm_default_middleware);
    add_defaults(everywhere, CM_RULE_DISPATCHER, cm_default_dispatchers);
    add_defaults(everywhere, CM_RULE_EVENT_LOOP, cm_default_event_loops);
    add_defaults(everywhere, CM_RULE_CALLS_HANDLER, cm_default_handler_callers);
    add_defaults(everywhere, CM_RULE_HANDLER_NAME, cm_default_handler_names);
    add_defaults(everywhere, CM_RULE_LIBRARY_NAME, cm_default_library_names);
    add_defaults(everywhere, CM_RULE_FATAL_NAME, cm_default_fatal_names);
    if (!rules->strict) {
        add_defaults(everywhere, CM_RULE_SYSTEM_IMAGE, cm_default_system_images);
        add_defaults(everywhere, CM_RULE_DISTRIBUTION_FOLDER, cm_default_distribution_folders);
        add_defaults(everywhere, CM_RULE_COMMON_LIBRARY, cm_default_common_libraries);
    }
    add_dialects(rules);
    update_name(rules);
    return rules;
}

void cm_rules_destroy(cm_rules *rules) {
    if (!rules)
        return;
    for (size_t i = 0; i < rules->sections.count; i++) {
        release_globs(rules->sections.items[i]);
        free(rules->sections.items[i]);
    }
    for (int dialect = 0; dialect < CM_DIALECT_COUNT; dialect++)
        release_globs(&rules->dialects[dialect]);
    free((void *)rules->sections.items);
    cm_arena_deinit(&rules->arena);
    cm_buf_deinit(&rules->directives);
    cm_buf_deinit(&rules->name);
    free(rules);
}

cm_str cm_rules_name(const cm_rules *rules) { return cm_buf_str(&rules->name); }

const cm_project_rules *cm_rules_for_project(const cm_rules *rules, cm_str project) {
    return section_of(rules, project);
}

const cm_glob *cm_rules_match(const cm_project_rules *rules, cm_rule_kind kind,
                              const cm_match_target *target) {
    const cm_glob *rule = NULL;
    while (rules && !(rule = cm_glob_set_find(&rules->globs[kind], target)))
        rules = rules->outer;
    return rule;
}

void cm_glob_describe(const cm_glob *rule, cm_buf *out) {
    if (rule->kind < CM_COUNT(glob_directives))
        cm_buf_printf(out, "%s ", glob_directives[rule->kind]);
    cm_buf_add_str(out, rule->image);
    if (!is_for_images(rule->kind)) {
        cm_buf_add(out, rule->image.size ? "!" : "");
        cm_buf_add_str(out, rule->name);
    }
    cm_buf_add(out, " (");
    cm_buf_add_str(out, cm_str_or(rule->source, cm_str_of("built in")));
    cm_buf_add_char(out, ')');
}
