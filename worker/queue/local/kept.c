#include "queue/local/kept.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "pipeline/user_hash.h"
#include "queue/local/local.h"
#include "queue/local/tables.h"
#include "report/wrapper.h"

// The intake waits for each transaction, so they are short, with a pause between them.
enum { ROWS_AT_ONCE = 500, PAUSE_MS = 2, MOST_LISTED = 100 };

bool cm_kept_exists(const char *folder) {
    char *path = cm_format("%s/" CM_LOCAL_QUEUE_FILE, folder);
    bool exists = access(path, F_OK) == 0 || errno == EACCES;
    free(path);
    return exists;
}

static bool open_existing(cm_tables *tables, const char *folder, cm_error *err) {
    if (!cm_kept_exists(folder))
        return cm_fail(err, CM_NOT_FOUND, "%s is not a folder of 'crashmill run'", folder);
    return cm_tables_init(tables, folder, err);
}

bool cm_kept_summarise(const char *folder, cm_kept_summary *summary, cm_arena *arena,
                       cm_error *err) {
    CM_SCOPED(cm_tables) tables = {0};
    if (!open_existing(&tables, folder, err))
        return false;
    cm_db *db = tables.db;
    *summary = (cm_kept_summary){.oldest = cm_db_run(db, "SELECT min(time) / 1000 FROM reports")};
    sqlite3_stmt *rows = cm_db_query(db, "SELECT topic, count(*) FROM reports GROUP BY topic");
    while (cm_db_next(db, rows))
        summary->counts[(uint64_t)cm_db_int(rows, 0) % CM_TOPIC_COUNT] = cm_db_int(rows, 1);
    rows = cm_db_query(db,
                       "SELECT key, error_code, error_message, time / 1000 FROM reports"
                       " WHERE topic = " CM_SQL_REJECTED " ORDER BY turn DESC LIMIT ?",
                       CM_INT(MOST_LISTED));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &summary->rejected,
                     (cm_rejected_report){cm_db_text(rows, 0, arena), cm_db_text(rows, 1, arena),
                                          cm_db_text(rows, 2, arena), cm_db_int(rows, 3)});
    return cm_tables_end(&tables, err);
}

static cm_raw_report unwrap(cm_json *json, cm_str bytes, cm_arena *arena) {
    cm_wrapper wrapper = {0};
    (void)cm_wrapper_take(json, &bytes, arena, &wrapper, &(cm_error){0}); // We wrote it.
    return (cm_raw_report){wrapper.origin, bytes, .topic = CM_TOPIC_RAW};
}

bool cm_kept_find(const char *folder, cm_str key, cm_raw_report *report, cm_arena *arena,
                  cm_error *err) {
    CM_SCOPED(cm_tables) tables = {0};
    if (!open_existing(&tables, folder, err))
        return false;
    sqlite3_stmt *rows =
        cm_db_query(tables.db, CM_SELECT_REPORTS " WHERE key = ? ORDER BY turn DESC", CM_BLOB(key));
    bool is_found = cm_db_next(tables.db, rows);
    CM_AUTO(cm_json) json = cm_json_create();
    if (is_found)
        *report = unwrap(json, cm_tables_report(rows, arena).message.value, arena);
    return cm_tables_end(&tables, err) &&
           (is_found || cm_fail(err, CM_NOT_FOUND, "the report %.*s is not kept", CM_STR_ARG(key)));
}

bool cm_kept_rerun(const char *folder, unsigned topics, int64_t *count, cm_error *err) {
    CM_SCOPED(cm_tables) tables = {0};
    if (!open_existing(&tables, folder, err))
        return false;
    int64_t last = cm_db_run(tables.db, "SELECT turn FROM last_turn");
    for (int64_t turn = 1; turn; cm_clock_sleep_ms(PAUSE_MS)) {
        cm_tables_begin(&tables);
        for (int i = 0; i < ROWS_AT_ONCE && turn; i++) {
            turn = cm_db_run(
                tables.db,
                "SELECT min(turn) FROM reports WHERE turn BETWEEN ? AND ? AND (? >> topic) & 1",
                CM_INT(turn), CM_INT(last), CM_INT(topics));
            *count += turn && cm_tables_move(&tables, turn, CM_TOPIC_WAITING);
        }
        if (!cm_tables_end(&tables, err))
            return false;
    }
    return true;
}

bool cm_kept_hand_over(const char *folder, cm_submitter *to, int64_t *count, cm_error *err) {
    CM_SCOPED(cm_tables) tables = {0};
    if (!open_existing(&tables, folder, err))
        return false;
    CM_AUTO(cm_json) json = cm_json_create();
    int64_t after = 0, last = cm_db_run(tables.db, "SELECT turn FROM last_turn");
    for (size_t read = 1; read;) {
        CM_SCOPED(cm_arena) arena = {0};
        cm_raw_report reports[CM_BATCH_MESSAGES];
        cm_error errors[CM_BATCH_MESSAGES];
        int64_t turns[CM_BATCH_MESSAGES];
        sqlite3_stmt *rows =
            cm_db_query(tables.db,
                        CM_SELECT_REPORTS " WHERE turn > ? AND turn <= ? AND (topic != " CM_SQL_DONE
                                          " OR turn IN (SELECT turn FROM results)) ORDER BY turn",
                        CM_INT(after), CM_INT(last));
        for (read = 0; read < CM_BATCH_MESSAGES && arena.size < CM_LOCAL_BATCH_BYTES &&
                       cm_db_next(tables.db, rows);
             read++) {
            cm_message message = cm_tables_report(rows, &arena).message;
            turns[read] = after = message.offset;
            reports[read] = unwrap(json, message.value, &arena);
        }
        if (!cm_tables_end(&tables, err))
            return false;
        to->submit(to, reports, read, errors);
        const cm_error *fault = NULL;
        cm_tables_begin(&tables);
        for (size_t i = 0; i < read; i++) {
            fault = errors[i].code ? &errors[i] : fault;
            *count += !errors[i].code && cm_tables_move(&tables, turns[i], CM_TOPIC_GROUPED);
        }
        if (!cm_tables_end(&tables, err))
            return false;
        if (fault)
            return cm_fail(err, fault->code, "%s", fault->text);
    }
    return true;
}

bool cm_kept_expire(const char *folder, int64_t time, cm_error *err) {
    CM_SCOPED(cm_tables) tables = {0};
    if (!open_existing(&tables, folder, err))
        return false;
    for (int64_t removed = ROWS_AT_ONCE; removed == ROWS_AT_ONCE; cm_clock_sleep_ms(PAUSE_MS)) {
        cm_tables_begin(&tables);
        cm_db_run(tables.db,
                  "DELETE FROM reports WHERE turn IN (SELECT turn FROM reports WHERE topic IN"
                  " (" CM_SQL_DONE ", " CM_SQL_REJECTED ", " CM_SQL_PENDING
                  ") AND time < ? LIMIT ?)",
                  CM_INT(time * 1000), CM_INT(ROWS_AT_ONCE));
        removed = cm_db_changes(tables.db);
        if (!cm_tables_end(&tables, err))
            return false;
    }
    return true;
}

typedef CM_VEC(int64_t) body_ids;

// A report has its user's hash only once a worker with the same key has read it. In the others the
// wrapper is read. A body's id stays the same while its report moves.
static body_ids find_bodies(cm_db *db, cm_str user, cm_str key, cm_str *hash, cm_arena *found) {
    cm_user_hasher *hasher = cm_user_hasher_create(cm_str_or(key, (cm_str){"", 1}));
    *hash = cm_arena_copy(found, cm_hash_user(hasher, user));
    cm_stamp stamp = cm_stamp_of_user_key(key);
    CM_AUTO(cm_json) json = cm_json_create();
    body_ids ids = {0};
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT body, user IN (?1, lower(trim(?2))), iif(user != '' AND user_key = ?3, NULL,"
        " (SELECT bytes FROM bodies WHERE id = body)) FROM reports",
        CM_TEXT(*hash), CM_TEXT(user), CM_C_TEXT(stamp.user_key));
    while (cm_db_next(db, rows)) {
        CM_SCOPED(cm_arena) arena = {0};
        cm_str packed = cm_db_bytes(rows, 2), named = {0};
        if (packed.size)
            named = unwrap(json, cm_unpack(packed, &arena), &arena).origin.user;
        bool is_named =
            named.size && (cm_str_equal(named, user) ||
                           cm_str_equal_nocase(cm_hash_user(hasher, named), cm_str_trim(user)));
        if (cm_db_int(rows, 1) || is_named)
            CM_ROWS_PUSH(found, &ids, cm_db_int(rows, 0));
    }
    cm_user_hasher_destroy(hasher);
    return ids;
}

bool cm_kept_forget(const char *folder, cm_str user, cm_str key, int64_t *count, cm_error *err) {
    CM_SCOPED(cm_tables) tables = {0};
    if (!open_existing(&tables, folder, err))
        return false;
    cm_db *db = tables.db;
    CM_SCOPED(cm_arena) arena = {0};
    cm_str hash;
    body_ids ids = find_bodies(db, user, key, &hash, &arena);
    cm_db_script(db,
                 "PRAGMA secure_delete = ON; CREATE TEMP TABLE theirs(body INTEGER PRIMARY KEY)");
    cm_tables_begin(&tables);
    for (size_t i = 0; i < ids.count; i++)
        cm_db_run(db, "INSERT INTO theirs VALUES(?)", CM_INT(ids.items[i]));
    cm_db_run(db, "DELETE FROM results WHERE user IN (?, lower(trim(?)))", CM_TEXT(hash),
              CM_TEXT(user));
    cm_db_run(db, "DELETE FROM reports WHERE body IN theirs");
    *count = cm_db_changes(db);
    cm_db_script(db, "PRAGMA incremental_vacuum"); // Free pages hold reports that went earlier.
    return cm_tables_end(&tables, err) && cm_db_empty_log(db, err);
}
