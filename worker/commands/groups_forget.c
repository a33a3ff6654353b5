#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "groups/db/queries.h"
#include "groups/db/releases.h"
#include "groups/ingest/writer.h"
#include "pipeline/user_hash.h"

static const cm_flag flag_user = {"user", "USER", "the user's id, or its hash as results show it",
                                  .is_required = true};

// Anyone could test guesses against what is kept of a name with no secret in it, so such a name is
// kept only if results are seen to use it.
static int64_t remove_name(cm_writer *writer, cm_str name, bool is_secret, int64_t until) {
    int64_t removed = cm_writer_forget(writer, name);
    if (name.size && (removed || is_secret))
        cm_writer_keep_out(writer, name, until);
    return removed;
}

static int64_t remove_hashed(cm_writer *writer, cm_str user, cm_str key, int64_t until) {
    // Crashes may be stored under the hash with the empty key, which HMAC pads with zeros.
    cm_user_hasher *hasher = cm_user_hasher_create(cm_str_or(key, (cm_str){"", 1}));
    int64_t removed = remove_name(writer, cm_hash_user(hasher, user), key.size, until);
    cm_user_hasher_destroy(hasher);
    return removed;
}

static bool is_hash(cm_str text) { return text.size == 16 && cm_str_to_hex(text, &(uint64_t){0}); }

static int64_t remove_user(cm_writer *writer, cm_str user, cm_str key, int64_t until) {
    int64_t removed = remove_name(writer, user, false, until);
    removed += remove_hashed(writer, user, (cm_str){0}, until);
    if (key.size)
        removed += remove_hashed(writer, user, key, until);
    CM_SCOPED(cm_buf) hash = {0};
    cm_buf_add_lower(&hash, cm_str_trim(user));
    if (is_hash(cm_buf_str(&hash)))
        removed += remove_name(writer, cm_buf_str(&hash), true, until);
    return removed;
}

// Alerts that wait hold a copy of their group's reason and releases.
static bool renew_alerts(cm_db *db, cm_error *err) {
    CM_SCOPED(cm_buf) summary = {0};
    cm_db_begin(db);
    cm_releases_arrange(db);
    cm_db_run(
        db,
        "DELETE FROM alerts WHERE mark <> 'spiking' AND occasion NOT IN (SELECT id FROM releases)");
    for (int64_t id = 0;
         (id = cm_db_run(db, "SELECT min(id) FROM alerts WHERE id > ? AND body IS NOT NULL",
                         CM_INT(id)));
         summary.size = 0) {
        cm_query_summary(db, cm_db_run(db, "SELECT grp FROM alerts WHERE id = ?", CM_INT(id)),
                         &summary);
        cm_db_run(db, "UPDATE alerts SET body = json_set(body, '$.group', json(?)) WHERE id = ?",
                  CM_TEXT(cm_buf_str(&summary)), CM_INT(id));
    }
    return cm_db_commit(db, err);
}

// Deleted rows linger in unused parts of pages, and in the write-ahead log.
static bool scrub(cm_db *db, cm_error *err) {
    enum { TRIES = 600 };
    cm_db_run(db, "PRAGMA temp_store = FILE");
    cm_db_run(db, "VACUUM");
    for (int i = 0; cm_db_run(db, "PRAGMA wal_checkpoint(TRUNCATE)"); cm_clock_sleep_ms(100))
        if (++i == TRIES)
            return cm_fail(err, CM_UNAVAILABLE, "another process holds old pages; run this again");
    return cm_db_check(db, err);
}

static void explain_absence(cm_str user, cm_str key) {
    if (!key.size && !is_hash(cm_str_trim(user)))
        cm_log(CM_LOG_ERROR, "found no crash of that user: a plain id needs the workers' "
                             "--user-key, and workers that have no key record no users");
    else
        cm_log(CM_LOG_ERROR,
               "found no crash of that user: the workers may have another --user-key or none, or "
               "the id may be spelled otherwise. If both are right, the crashes are gone already "
               "or have not been ingested yet, and then will not be stored");
}

static int forget(const cm_arguments *args) {
    cm_error err;
    CM_AUTO(cm_db) db = cm_db_create(cm_flag_text(args, &cm_flag_db, ""), CM_DB_CHANGE, &err);
    if (!db)
        return cm_exit_with(&err);
    cm_str user = cm_str_of(cm_flag_text(args, &flag_user, ""));
    cm_str key = cm_str_of(cm_flag_text(args, &cm_flag_user_key, NULL));
    CM_AUTO(cm_writer) writer = cm_writer_create(db, 0);
    int64_t until = cm_db_now() + 1;
    int64_t removed = remove_user(writer, user, key, until);
    if (!cm_writer_commit(writer, &err) || !renew_alerts(db, &err) || !scrub(db, &err))
        return cm_exit_with(&err);
    // Crashes are dated to the second, and one that follows this command is to be counted.
    while (cm_db_now() == until - 1)
        cm_clock_sleep_ms(10);
    if (!removed) {
        explain_absence(user, key);
        return CM_EXIT_FAILED;
    }
    cm_log(CM_LOG_INFO, "removed %" PRId64 " crash%s", removed, removed == 1 ? "" : "es");
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_forget = {
    .name = "groups forget",
    .summary = "Remove a person's crashes and samples from the database.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_user, &cm_flag_user_key, NULL},
    .run = forget,
};
