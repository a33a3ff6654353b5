// A connection to SQLite, for the groups database and the local queue.
//
// A connection is for one thread at a time. Its first fault sticks, and later statements then do
// nothing. A caller can therefore run a whole transaction and check once.
#pragma once

#include <sqlite3.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

enum { CM_HOUR = 3600, CM_DAY = 24 * CM_HOUR };

typedef struct cm_db cm_db;

/** `flags` are SQLite's. A failure is the connection's first fault. A NULL `path` is in memory. */
cm_db *cm_db_open(const char *path, int flags);
/** What was not committed is undone. Accepts NULL. */
void cm_db_destroy(cm_db *db);
CM_DEFINE_DROP(cm_db)

/** Fails with the first fault, if there was one. */
bool cm_db_check(const cm_db *db, cm_error *err);
/** Undoes the open transaction and forgets the fault, so that the caller can try again. */
void cm_db_recover(cm_db *db);
/** Runs statements that take no values. */
bool cm_db_script(cm_db *db, const char *sql);
sqlite3 *cm_db_handle(const cm_db *db);

typedef struct {
    int application_id, version;
    const char *const *steps; // The SQL of step N takes a file from version N to N + 1.
    void (*finish)(cm_db *db, int64_t from_version); // What SQL cannot do. May be NULL.
} cm_db_schema;

/** 0 for an empty file. One of a later version, or of another program, is a fault. */
int64_t cm_db_version(cm_db *db, const cm_db_schema *schema);
/** It is one transaction, so a process that dies leaves the file as it was. */
void cm_db_upgrade(cm_db *db, const cm_db_schema *schema);

/** Opens a transaction unless one is open. It waits for other writers, for up to ten minutes. */
void cm_db_begin(cm_db *db);
bool cm_db_commit(cm_db *db, cm_error *err);
/** Empties the write-ahead log, where deleted rows linger. */
bool cm_db_empty_log(cm_db *db, cm_error *err);
/** How many rows the last statement changed. */
int64_t cm_db_changes(const cm_db *db);

typedef struct {
    int type;
    int64_t number;
    cm_str bytes; // Borrowed while the statement runs.
} cm_db_value;

#define CM_INT(value) ((cm_db_value){SQLITE_INTEGER, .number = (int64_t)(value)})
#define CM_TEXT(value) ((cm_db_value){SQLITE_TEXT, .bytes = (value)})
#define CM_C_TEXT(value) CM_TEXT(cm_str_of(value))
#define CM_BLOB(value) ((cm_db_value){SQLITE_BLOB, .bytes = (value)})

/** The connection keeps the statement, by the address of `sql`, which must be a literal. `values`
 *  start at index 1 and end with type 0. Use it through the macros below. */
sqlite3_stmt *cm_db_start(cm_db *db, const char *sql, const cm_db_value *values);
/** Moves to the next row. Returns false after the last. */
bool cm_db_next(cm_db *db, sqlite3_stmt *rows);
/** Runs to the end, and returns the first column of the first row, or 0. */
int64_t cm_db_finish(cm_db *db, sqlite3_stmt *rows);
/** The first column of the first row, as a copy in the arena, or empty. */
cm_str cm_db_first_text(cm_db *db, sqlite3_stmt *rows, cm_arena *arena);

#define cm_db_query(db, sql, ...)                                                                  \
    cm_db_start(db, "" sql, (const cm_db_value[]){{0}, ##__VA_ARGS__, {0}})
#define cm_db_run(db, ...) cm_db_finish(db, cm_db_query(db, __VA_ARGS__))

static inline int64_t cm_db_int(sqlite3_stmt *rows, int column) {
    return sqlite3_column_int64(rows, column);
}

/** Of text or a blob. Valid until the next row. */
static inline cm_str cm_db_bytes(sqlite3_stmt *rows, int column) {
    const char *data = sqlite3_column_blob(rows, column);
    return (cm_str){data, (size_t)sqlite3_column_bytes(rows, column)};
}

/** The same, as a copy in the arena. NULL reads as empty. */
static inline cm_str cm_db_text(sqlite3_stmt *rows, int column, cm_arena *arena) {
    return cm_arena_copy(arena, cm_db_bytes(rows, column));
}

/** CM_VEC_PUSH for a list that lives in the arena, and so is never freed. */
#define CM_ROWS_PUSH(arena, list, ...)                                                             \
    ((list)->items = cm_db_grow_rows(arena, (list)->items, (list)->count, sizeof *(list)->items),  \
     (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)
void *cm_db_grow_rows(cm_arena *arena, void *items, size_t count, size_t each);

/** Seconds since 1970. */
int64_t cm_db_now(void);
