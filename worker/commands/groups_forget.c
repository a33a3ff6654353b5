#include <inttypes.h>
#include <libgen.h>
#include <limits.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/groups_flags.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "groups/ingest/forget.h"
#include "queue/local/kept.h"
#include "run/secrets.h"

static const cm_flag flag_user = {"user", "USER", "the user's id, or its hash as results show it",
                                  .is_required = true};

static void explain_absence(cm_str user, cm_str key) {
    if (!key.size && !cm_forget_is_hash(cm_str_trim(user)))
        cm_log(CM_LOG_ERROR, "found no crash of that user: a plain id needs the workers' "
                             "--user-key, and workers that have no key record no users");
    else
        cm_log(CM_LOG_ERROR,
               "found no crash of that user: the workers may have another --user-key or none, or "
               "the id may be spelled otherwise. If both are right, the crashes are gone already "
               "or have not been ingested yet, and then will not be stored");
}

// The reports go first, so that none of them is counted afterwards.
static bool forget_kept_reports(const char *db_path, cm_forget_config *config, int64_t *removed,
                                cm_arena *arena, cm_error *err) {
    char path[PATH_MAX];
    const char *folder = realpath(db_path, path) ? dirname(path) : NULL;
    if (!folder || !cm_kept_exists(folder))
        return true;
    cm_secrets secrets = {0};
    if (!config->key.size && !cm_secrets_read(folder, &secrets, arena, err))
        return false;
    config->key = cm_str_or(config->key, cm_str_of(secrets.values[CM_USER_KEY]));
    return cm_kept_forget(folder, config->user, config->key, removed, err);
}

static int forget(const cm_arguments *args) {
    cm_error err;
    const char *path = cm_flag_text(args, &cm_flag_db, "");
    CM_AUTO(cm_db) db = cm_db_create(path, CM_DB_CHANGE, &err);
    if (!db)
        return cm_exit_with(&err);
    CM_SCOPED(cm_arena) arena = {0};
    cm_forget_config config = {.user = cm_str_of(cm_flag_text(args, &flag_user, "")),
                               .key = cm_str_of(cm_flag_text(args, &cm_flag_user_key, NULL))};
    int64_t reports = 0, removed = 0;
    if (!forget_kept_reports(path, &config, &reports, &arena, &err))
        return cm_exit_with(&err);
    config.until = cm_db_now() + 1;
    if (!cm_forget_user(db, &config, &removed, &err))
        return cm_exit_with(&err);
    if (reports)
        cm_log(CM_LOG_INFO, "removed %" PRId64 " kept report%s", reports, reports == 1 ? "" : "s");
    // Crashes are dated to the second, and one that follows this command is to be counted.
    while (cm_db_now() == config.until - 1)
        cm_clock_sleep_ms(10);
    if (!removed && !reports) {
        explain_absence(config.user, config.key);
        return CM_EXIT_FAILED;
    }
    cm_log(CM_LOG_INFO, "removed %" PRId64 " crash%s", removed, removed == 1 ? "" : "es");
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_forget = {
    .name = "groups forget",
    .summary = "Remove a person's crashes and samples from the database.\n"
               "In a folder of 'run', it removes their kept reports too.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_user, &cm_flag_user_key, NULL},
    .run = forget,
};
