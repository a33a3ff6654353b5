#include "cli/groups_flags.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "groups/top.h"

static const cm_flag flag_project = {"project", "NAME", .help = "only this project"};
static const cm_flag flag_release = {"release", "NAME",
                                     .help = "only the groups seen in this release"};
static const cm_flag flag_limit = {"limit", "N", .help = "only the first N"};

static const cm_flag flag_by = {
    "by", "WHAT", .help = "list each 'family' or 'signature' (family, but signature with --json)"};

static int top(const cm_arguments *args) {
    cm_error err;
    uint64_t limit = INT64_MAX;
    if (!cm_flag_number(args, &flag_limit, 1, INT64_MAX, &limit, &err))
        return cm_exit_with(&err);
    bool as_json = cm_flag_is_set(args, &cm_flag_json);
    cm_str by = cm_str_of(cm_flag_text(args, &flag_by, as_json ? "signature" : "family"));
    if (!cm_str_is(by, "family") && !cm_str_is(by, "signature"))
        return cm_exit_with(&(cm_error){CM_USAGE, .text = "--by takes 'family' or 'signature'"});
    const cm_top_config config = {
        .db_path = cm_flag_text(args, &cm_flag_db, ""),
        .filter = {.project = cm_str_of(cm_flag_text(args, &flag_project, NULL)),
                   .release = cm_str_of(cm_flag_text(args, &flag_release, NULL)),
                   .folds = cm_str_is(by, "family"),
                   .limit = (int64_t)limit},
        .as_json = as_json};
    CM_SCOPED(cm_buf) list = {0};
    if (!cm_top_list(&config, &list, &err))
        return cm_exit_with(&err);
    cm_print(cm_buf_str(&list));
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_top = {
    .name = "groups top",
    .summary = "List the families or signatures, largest first.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_project, &flag_release, &flag_limit,
                                      &flag_by, &cm_flag_json, NULL},
    .run = top,
};
