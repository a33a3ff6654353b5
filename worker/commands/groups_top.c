#include "cli/groups_flags.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "groups/top.h"

static const cm_flag flag_project = {"project", "NAME", .help = "only this project"};
static const cm_flag flag_release = {"release", "NAME",
                                     .help = "only the groups seen in this release"};
static const cm_flag flag_limit = {"limit", "N", .help = "only the first N"};

static int top(const cm_arguments *args) {
    cm_error err;
    uint64_t limit = INT64_MAX;
    if (!cm_flag_number(args, &flag_limit, 1, INT64_MAX, &limit, &err))
        return cm_exit_with(&err);
    const cm_top_config config = {
        .db_path = cm_flag_text(args, &cm_flag_db, ""),
        .filter = {.project = cm_str_of(cm_flag_text(args, &flag_project, NULL)),
                   .release = cm_str_of(cm_flag_text(args, &flag_release, NULL)),
                   .limit = (int64_t)limit},
        .as_json = cm_flag_is_set(args, &cm_flag_json)};
    CM_SCOPED(cm_buf) list = {0};
    if (!cm_top_list(&config, &list, &err))
        return cm_exit_with(&err);
    cm_print(cm_buf_str(&list));
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_top = {
    .name = "groups top",
    .summary = "List the groups, largest first.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_project, &flag_release, &flag_limit,
                                      &cm_flag_json, NULL},
    .run = top,
};
