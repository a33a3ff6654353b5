#include "base/log.h"
#include "cli/groups_flags.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "groups/query/helpers.h"

static const cm_flag flag_project = {"project", "NAME", .help = "only this project"};

static int suggest(const cm_arguments *args) {
    cm_error err;
    CM_AUTO(cm_db) db = cm_db_create(cm_flag_text(args, &cm_flag_db, ""), CM_DB_READ, &err);
    if (!db)
        return cm_exit_with(&err);
    CM_SCOPED(cm_arena) arena = {0};
    cm_helpers helpers =
        cm_query_helpers(db, cm_str_of(cm_flag_text(args, &flag_project, NULL)), &arena);
    if (!cm_db_check(db, &err))
        return cm_exit_with(&err);
    if (!helpers.count)
        cm_log(CM_LOG_INFO, "no blamed function has %d or more callers", CM_HELPER_CALLERS);
    CM_SCOPED(cm_buf) rules = {0};
    cm_helpers_write(&helpers, &rules);
    cm_print(cm_buf_str(&rules));
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_helpers = {
    .name = "groups helpers",
    .summary = "Suggest 'helper' rules for blamed functions that have many callers.\n"
               "It prints a rules file. Keep the lines whose callers are at fault.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_project, NULL},
    .run = suggest,
};
