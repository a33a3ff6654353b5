#include "cli/groups_flags.h"
#include "commands/commands.h"
#include "groups/triage/changes.h"

static const cm_flag flag_project = {"project", "NAME",
                                     .help = "the project; it may be left out for a family"};
static const cm_flag flag_family = {"family", "ID", .help = "the family to change"};
static const cm_flag flag_status = {"status", "STATUS", .help = "open, fixed or ignored"};
static const cm_flag flag_fixed_in = {"fixed-in", "RELEASE",
                                      .help = "the first release that has the fix"};
static const cm_flag flag_link = {"link", "URL", .help = "such as a ticket"};
static const cm_flag flag_note = {"note", "TEXT", .help = "a note"};
static const cm_flag flag_assignee = {"assignee", "NAME", .help = "who works on it"};
static const cm_flag flag_merge_into = {"merge-into", "ID", .help = "count it in that family"};
static const cm_flag flag_clear = {
    "clear", "FIELD", "take a field other than the status away, such as note; may repeat",
    .repeats = true};
static const cm_flag flag_by = {"by", "NAME", .help = "who the history says made the change"};
static const cm_flag flag_project_name = {"project-name", "NAME",
                                          .help = "what the page and alerts call the project"};

static const cm_flag flag_source_url = {
    "source-url", "URL",
    .help = "where its frames link to, with {file}, {line}, and {release} or {version}"};
static const cm_flag flag_source_root = {"source-root", "DIR",
                                         .help = "the part of their paths that {file} leaves out"};

// The project's settings come after a family's fields.
static const cm_flag *const fields[(int)CM_FIELD_COUNT + CM_PROJECT_FIELD_COUNT] = {
    &flag_status,     &flag_fixed_in,     &flag_link,       &flag_note,       &flag_assignee,
    &flag_merge_into, &flag_project_name, &flag_source_url, &flag_source_root};

static bool read_values(const cm_arguments *args, cm_str *values, cm_error *err) {
    for (size_t i = 0; i < CM_COUNT(fields); i++)
        values[i] = cm_str_of(cm_flag_text(args, fields[i], NULL));
    cm_texts cleared = cm_flag_texts(args, &flag_clear);
    size_t known = 0;
    for (size_t each = 0; each < cleared.count; each++) {
        for (size_t i = CM_FIELD_FIXED_IN; i < CM_COUNT(fields); i++) {
            bool is_named = strcmp(cleared.items[each], fields[i]->name) == 0;
            values[i] = is_named ? cm_str_of("") : values[i];
            known += is_named;
        }
    }
    free((void *)cleared.items);
    return known == cleared.count ||
           cm_fail(err, CM_USAGE,
                   "--clear takes the name of a flag that sets a text, such as note");
}

static bool change(const cm_arguments *args, cm_error *err) {
    cm_str values[CM_COUNT(fields)];
    if (!read_values(args, values, err))
        return false;
    cm_change asked = {cm_str_of(cm_flag_text(args, &flag_project, NULL)),
                       cm_str_of(cm_flag_text(args, &flag_family, NULL)),
                       .who = cm_str_of(cm_flag_text(args, &flag_by, NULL))};
    bool changes_family = false;
    for (cm_field each = 0; each < CM_FIELD_COUNT; each++) {
        asked.values[each] = values[each];
        changes_family |= values[each].data != NULL;
    }
    const cm_str *settings = values + CM_FIELD_COUNT;
    bool changes_project = settings[CM_PROJECT_NAME].data || settings[CM_PROJECT_SOURCE_URL].data ||
                           settings[CM_PROJECT_SOURCE_ROOT].data;
    if (changes_family != (asked.family.size > 0) ||
        (changes_project ? !asked.project.size : !changes_family))
        return cm_fail(err, CM_USAGE,
                       "give --family with what to change, or --project with one of its settings");
    CM_AUTO(cm_db) db = cm_db_create(cm_flag_text(args, &cm_flag_db, ""), CM_DB_CHANGE, err);
    return db && (!changes_family || cm_change_family(db, &asked, err)) &&
           (!changes_project || cm_change_project(db, asked.project, settings, err));
}

static int set(const cm_arguments *args) {
    cm_error err;
    return change(args, &err) ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_groups_set = {
    .name = "groups set",
    .summary = "Mark a family as fixed or ignored, note, assign or merge it, or set up a project.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_project, &flag_family, &flag_status,
                                      &flag_fixed_in, &flag_link, &flag_note, &flag_assignee,
                                      &flag_merge_into, &flag_clear, &flag_by, &flag_project_name,
                                      &flag_source_url, &flag_source_root, NULL},
    .run = set,
};
