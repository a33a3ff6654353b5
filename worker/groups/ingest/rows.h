// The rows of `crashes`, and of the variants' users. New ones gather in memory and are written in
// each table's order, which is much faster than in the order of their arrival.
#pragma once

#include "base/arena.h"
#include "groups/ingest/sums.h"

/** All zero is empty. */
typedef struct {
    CM_VEC(cm_crash_row) waiting;
    cm_intmap keys;
    cm_arena images;
} cm_rows;

void cm_rows_deinit(cm_rows *rows);

/** Reads a row of `SELECT * FROM crashes`. Its images live in the arena. */
cm_crash_row cm_rows_read(sqlite3_stmt *row, cm_arena *arena);
/** Copies the crash, whose key must be free. */
void cm_rows_add(cm_rows *rows, const cm_crash_row *crash);
/** Whether a crash with this key waits to be written. */
bool cm_rows_hold(const cm_rows *rows, int64_t key);
/** Also adds the users that are new to their variants to `sums`. */
void cm_rows_write(cm_rows *rows, cm_db *db, cm_sums *sums);
/** Deletes a written crash, and its user from `sums` if the variant has no other written one. */
void cm_rows_delete(cm_db *db, const cm_crash_row *crash, cm_sums *sums);
