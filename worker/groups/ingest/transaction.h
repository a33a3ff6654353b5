// The writer's transactions, one after another, and all that it keeps in memory to make them fast.
// Crashes are found, added and removed here, so that the tables and that memory stay in step.
#pragma once

#include "groups/columns/column_writer.h"
#include "groups/db/confirmed_time.h"
#include "groups/db/forgotten.h"
#include "groups/ingest/kept_results.h"
#include "groups/ingest/key_filter.h"
#include "groups/ingest/row_ids.h"
#include "groups/ingest/rows.h"

typedef struct {
    cm_db *db;
    cm_confirmed_time confirmed;
    // These hold until another connection writes. The ids also go when a crash is removed.
    cm_row_ids ids;
    cm_tag_numbers tags;
    cm_key_filter keys;
    cm_forgotten forgotten;
    int64_t data_version;
    bool has_removed;
    // Of the open transaction.
    int64_t due_at_ms, last_commit_ms, handled;
    cm_sums sums;
    cm_rows rows;
    cm_column_writer columns;
    cm_kept_results results;
    CM_VEC(int64_t) unsearched; // Variants that may have lost the crash of their search text.
    bool has_triage;
} cm_transaction;

void cm_transaction_init(cm_transaction *self, cm_db *db);
void cm_transaction_deinit(cm_transaction *self);

/** Call it before each piece of work. It opens a transaction unless one is open. */
void cm_transaction_begin(cm_transaction *self);
bool cm_transaction_is_due(const cm_transaction *self);
bool cm_transaction_commit(cm_transaction *self, cm_error *err);

/** Finds the crash's earlier row, whose images live in the arena. Where another crash has its key,
 *  the crash takes the next key. */
bool cm_transaction_find(cm_transaction *self, cm_crash_row *crash, cm_crash_row *earlier,
                         cm_arena *arena);
/** The crash's key must be free. It gets its slot. `is_news` is as for cm_sums_add. */
void cm_transaction_add(cm_transaction *self, cm_crash_row *crash, const cm_result_summary *summary,
                        cm_known_row *variant, int64_t arrived_at, bool is_news);
/** Returns whether the crash was a sample. */
bool cm_transaction_remove(cm_transaction *self, const cm_crash_row *crash, bool expired);
/** Keeps a forgotten crash's key, so that reading or reprocessing it cannot bring it back. */
void cm_transaction_leave_key(cm_transaction *self, const cm_crash_row *crash);
