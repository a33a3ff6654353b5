#include "db/db.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/intmap.h"
#include "base/log.h"

enum { LOCK_TIMEOUT_MS = 600000 };

struct cm_db {
    sqlite3 *handle;
    char *path;
    cm_intmap by_sql;
    CM_VEC(sqlite3_stmt *) statements;
    cm_error fault;
};

static bool succeeded(cm_db *db, int status) {
    if (status != SQLITE_OK && status != SQLITE_DONE && !db->fault.code)
        cm_error_set(&db->fault, CM_UNAVAILABLE, "%s: %s", db->path, sqlite3_errmsg(db->handle));
    return !db->fault.code;
}

bool cm_db_check(const cm_db *db, cm_error *err) {
    if (db->fault.code)
        *err = db->fault;
    return !db->fault.code;
}

sqlite3_stmt *cm_db_start(cm_db *db, const char *sql, const cm_db_value *values) {
    uint32_t *number = cm_intmap_at(&db->by_sql, (uintptr_t)sql);
    sqlite3_stmt *rows = NULL;
    if (db->fault.code)
        return NULL;
    if (!*number) {
        if (!succeeded(db, sqlite3_prepare_v2(db->handle, sql, -1, &rows, NULL)))
            return NULL;
        CM_VEC_PUSH(&db->statements, rows);
        *number = (uint32_t)db->statements.count;
    }
    rows = db->statements.items[*number - 1];
    sqlite3_reset(rows);
    for (int i = 1; values[i].type; i++) {
        const char *data = values[i].bytes.data ? values[i].bytes.data : "";
        int size = (int)values[i].bytes.size;
        succeeded(db,
                  values[i].type == SQLITE_INTEGER ? sqlite3_bind_int64(rows, i, values[i].number)
                  : values[i].type == SQLITE_TEXT  ? sqlite3_bind_text(rows, i, data, size, NULL)
                                                   : sqlite3_bind_blob(rows, i, data, size, NULL));
    }
    return rows;
}

bool cm_db_next(cm_db *db, sqlite3_stmt *rows) {
    int status = db->fault.code ? SQLITE_DONE : sqlite3_step(rows);
    if (status == SQLITE_ROW)
        return true;
    succeeded(db, status);
    sqlite3_reset(rows);
    return false;
}

int64_t cm_db_finish(cm_db *db, sqlite3_stmt *rows) {
    if (!cm_db_next(db, rows))
        return 0;
    int64_t first = cm_db_int(rows, 0);
    while (cm_db_next(db, rows))
        continue;
    return first;
}

cm_str cm_db_first_text(cm_db *db, sqlite3_stmt *rows, cm_arena *arena) {
    cm_str text = cm_db_next(db, rows) ? cm_db_text(rows, 0, arena) : (cm_str){0};
    sqlite3_reset(rows);
    return text;
}

// The room doubles whenever the count is a power of two.
void *cm_db_grow_rows(cm_arena *arena, void *items, size_t count, size_t each) {
    if (count & (count - 1))
        return items;
    void *larger = cm_arena_take(arena, CM_MAX(count * 2, 1) * each);
    return count ? memcpy(larger, items, count * each) : larger;
}

void cm_db_begin(cm_db *db) {
    if (sqlite3_get_autocommit(db->handle))
        cm_db_run(db, "BEGIN IMMEDIATE");
}

bool cm_db_commit(cm_db *db, cm_error *err) {
    if (!sqlite3_get_autocommit(db->handle))
        cm_db_run(db, "COMMIT");
    return cm_db_check(db, err);
}

int64_t cm_db_changes(const cm_db *db) { return db->fault.code ? 0 : sqlite3_changes(db->handle); }

int64_t cm_db_now(void) { return cm_clock_wall_us() / 1000000; }

bool cm_db_script(cm_db *db, const char *sql) {
    return !db->fault.code && succeeded(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

// SQLite's own wait sleeps too long to catch the pauses of a busy ingester.
static int wait_for_lock(void *context, int tries) {
    (void)context;
    cm_clock_sleep_ms(1);
    return tries < LOCK_TIMEOUT_MS;
}

// Counting memory takes a lock for each allocation.
static void configure_sqlite(void) { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); }

cm_db *cm_db_open(const char *path, int flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure_sqlite);
    cm_db *db = cm_alloc(1, sizeof *db);
    db->path = cm_strdup(path ? path : ":memory:");
    char *name = cm_format("%s%s", !path || *path == '/' ? "" : "./", db->path); // Never a URI.
    if (succeeded(db, sqlite3_open_v2(name, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL)))
        sqlite3_busy_handler(db->handle, wait_for_lock, NULL);
    free(name);
    return db;
}

void cm_db_destroy(cm_db *db) {
    if (!db)
        return;
    for (size_t i = 0; i < db->statements.count; i++)
        sqlite3_finalize(db->statements.items[i]);
    sqlite3_close(db->handle);
    cm_intmap_deinit(&db->by_sql);
    free((void *)db->statements.items);
    free(db->path);
    free(db);
}

sqlite3 *cm_db_handle(const cm_db *db) { return db->handle; }

void cm_db_recover(cm_db *db) {
    for (size_t i = 0; i < db->statements.count; i++)
        sqlite3_reset(db->statements.items[i]);
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    db->fault.code = CM_OK;
}

bool cm_db_empty_log(cm_db *db, cm_error *err) {
    enum { TRIES = 600 };
    for (int i = 0; cm_db_run(db, "PRAGMA wal_checkpoint(TRUNCATE)"); cm_clock_sleep_ms(100))
        if (++i == TRIES)
            return cm_fail(err, CM_UNAVAILABLE, "another process holds old pages; run this again");
    return cm_db_check(db, err);
}

int64_t cm_db_version(cm_db *db, const cm_db_schema *schema) {
    if (!cm_db_run(db, "SELECT count(*) FROM sqlite_master"))
        return 0;
    int64_t version = cm_db_run(db, "PRAGMA user_version");
    if (cm_db_run(db, "PRAGMA application_id") != schema->application_id && !db->fault.code)
        cm_error_set(&db->fault, CM_UNSUPPORTED, "%s is another program's database", db->path);
    else if (version < 0 || version > schema->version)
        cm_error_set(&db->fault, CM_UNSUPPORTED,
                     "%s has schema version %lld, and this crashmill knows only up to %d", db->path,
                     (long long)version, schema->version);
    return version;
}

void cm_db_upgrade(cm_db *db, const cm_db_schema *schema) {
    if (cm_db_version(db, schema) == schema->version)
        return;
    cm_db_begin(db);
    int64_t version = cm_db_version(db, schema), from = version; // Another may have been first.
    if (version && version < schema->version)
        cm_log(CM_LOG_INFO, "upgrading %s to schema version %d", db->path, schema->version);
    while (!db->fault.code && version < schema->version) {
        CM_SCOPED(cm_buf) script = {0};
        cm_db_script(db, schema->steps[version++]);
        cm_buf_printf(&script, "PRAGMA application_id = %d; PRAGMA user_version = %d",
                      schema->application_id, (int)version);
        cm_db_script(db, cm_buf_cstr(&script));
    }
    if (schema->finish && from < version)
        schema->finish(db, from);
    cm_db_commit(db, &(cm_error){0});
}
