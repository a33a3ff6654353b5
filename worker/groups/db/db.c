#include "groups/db/db.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/intmap.h"
#include "base/log.h"
#include "base/text.h"
#include "groups/db/schema.h"

enum { APPLICATION_ID = 0x636d6c6c, LOCK_TIMEOUT_MS = 600000 };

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

static bool run_script(cm_db *db, const char *sql) {
    return !db->fault.code && succeeded(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

// SQLite's own wait sleeps too long to catch the pauses of a busy ingester.
static int wait_for_lock(void *context, int tries) {
    (void)context;
    cm_clock_sleep_ms(1);
    return tries < LOCK_TIMEOUT_MS;
}

// has_words(WORDS, JSON, TEXT...): whether each word is in the JSON's strings or in one of the
// texts, in any letter case.
static void has_words(sqlite3_context *call, int count, sqlite3_value **values) {
    bool found = true;
    cm_str rest = cm_str_trim(cm_str_of((const char *)sqlite3_value_text(values[0])));
    while (rest.size && found) {
        char word[256] = {0};
        cm_str next = cm_str_clip(cm_str_next_word(&rest), sizeof word - 1);
        memcpy(word, next.data, next.size);
        CM_SCOPED(cm_buf) quoted = {0};
        cm_text_add_json(&quoted, next);
        quoted.size--;
        const char *escaped = cm_buf_cstr(&quoted) + 1; // Without either quote.
        found = false;
        for (int i = 1; i < count && !found; i++) {
            const char *text = (const char *)sqlite3_value_text(values[i]);
            found = text && strcasestr(text, i == 1 ? escaped : word);
        }
    }
    sqlite3_result_int(call, found);
}

static bool connect_to(cm_db *db, const char *name, int flags) {
    if (!succeeded(db, sqlite3_open_v2(name, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL)))
        return false;
    succeeded(db, sqlite3_busy_handler(db->handle, wait_for_lock, NULL));
    succeeded(db, sqlite3_create_function(db->handle, "has_words", -1, SQLITE_UTF8, NULL, has_words,
                                          NULL, NULL));
    return run_script(db, "PRAGMA cache_size = -196608; PRAGMA secure_delete = FAST;"
                          "PRAGMA temp_store = MEMORY");
}

static void disconnect(cm_db *db) {
    while (db->statements.count)
        sqlite3_finalize(db->statements.items[--db->statements.count]);
    cm_intmap_clear(&db->by_sql);
    sqlite3_close(db->handle);
    db->handle = NULL;
}

// 0 for an empty file.
static int64_t version_of(cm_db *db) {
    bool is_empty = !cm_db_run(db, "SELECT count(*) FROM sqlite_master");
    int64_t version = is_empty ? 0 : cm_db_run(db, "PRAGMA user_version");
    if (!is_empty && cm_db_run(db, "PRAGMA application_id") != APPLICATION_ID && !db->fault.code)
        cm_error_set(&db->fault, CM_UNSUPPORTED, "%s is another program's database", db->path);
    else if (version < 0 || version > CM_SCHEMA_VERSION)
        cm_error_set(&db->fault, CM_UNSUPPORTED,
                     "%s has schema version %lld, and this crashmill knows only up to %d", db->path,
                     (long long)version, CM_SCHEMA_VERSION);
    return version;
}

// It is one transaction, so a process that dies leaves the file as it was.
static void upgrade(cm_db *db) {
    int64_t version = version_of(db);
    if (version)
        run_script(db, "PRAGMA temp_store = FILE"); // All crashes are sorted.
    cm_db_begin(db);
    version = version_of(db); // Another process may have been first.
    if (version && version < CM_SCHEMA_VERSION)
        cm_log(CM_LOG_INFO, "upgrading %s to schema version %d", db->path, CM_SCHEMA_VERSION);
    while (!db->fault.code && version < CM_SCHEMA_VERSION) {
        CM_SCOPED(cm_buf) script = {0};
        run_script(db, cm_schema_steps[version++]);
        cm_buf_printf(&script, "PRAGMA application_id = %d; PRAGMA user_version = %d",
                      APPLICATION_ID, (int)version);
        run_script(db, cm_buf_cstr(&script));
    }
    cm_db_commit(db, &(cm_error){0});
    run_script(db, "PRAGMA temp_store = MEMORY");
}

static void open_for_writing(cm_db *db, const char *name) {
    if (!connect_to(db, name, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE))
        return;
    bool is_old = version_of(db) < CM_SCHEMA_VERSION;
    run_script(db,
               "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
               "PRAGMA wal_autocheckpoint = 10000; PRAGMA journal_size_limit = 268435456");
    if (is_old)
        upgrade(db);
    run_script(db, cm_schema_additions);
}

static void open_for_reading(cm_db *db, const char *name, bool exists) {
    int64_t version = exists && connect_to(db, name, SQLITE_OPEN_READONLY) ? version_of(db) : 0;
    if (version < CM_SCHEMA_VERSION && !db->fault.code) {
        disconnect(db);
        open_for_writing(db, version ? name : ":memory:");
    }
    // One transaction, so that all of an answer is of one moment.
    run_script(db, "PRAGMA mmap_size = 2000000000; BEGIN");
}

// Counting memory takes a lock for each allocation.
static void configure_sqlite(void) { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); }

cm_db *cm_db_create(const char *path, cm_db_mode mode, cm_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure_sqlite);
    cm_db *db = cm_alloc(1, sizeof *db);
    db->path = cm_strdup(path);
    char *name = cm_format("%s%s", *path == '/' ? "" : "./", path); // Never a URI or ":memory:".
    bool exists = stat(path, &(struct stat){0}) == 0;
    if (!exists && errno != ENOENT) {
        cm_error_set_errno(&db->fault, path);
    } else if (!exists && (mode == CM_DB_READ || mode == CM_DB_CHANGE)) {
        cm_error_set(&db->fault, CM_NOT_FOUND,
                     "there is no database at %s: 'crashmill groups ingest' makes it", path);
    } else if (mode < CM_DB_CHANGE) {
        open_for_reading(db, name, exists);
    } else {
        char *folder = cm_format("%.*s", (int)(strrchr(name, '/') - name), name);
        if (exists || !*folder || cm_file_make_folders(folder, &db->fault))
            open_for_writing(db, name);
        free(folder);
    }
    free(name);
    if (cm_db_check(db, err))
        return db;
    cm_db_destroy(db);
    return NULL;
}

void cm_db_destroy(cm_db *db) {
    if (!db)
        return;
    disconnect(db);
    cm_intmap_deinit(&db->by_sql);
    free((void *)db->statements.items);
    free(db->path);
    free(db);
}
