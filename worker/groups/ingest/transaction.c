#include "groups/ingest/transaction.h"

#include "base/clock.h"

enum {
    MOST_IN_TRANSACTION = 500000,
    MOST_KNOWN_ROWS = 500000,
    // A transaction may last many times what its commit is likely to cost, within these bounds.
    SHORT_TRANSACTION_MS = 2000,
    LONG_TRANSACTION_MS = 30000,
    TIMES_THE_COMMIT = 10,
};

void cm_transaction_deinit(cm_transaction *self) {
    cm_row_ids_deinit(&self->ids);
    cm_key_filter_deinit(&self->keys);
    cm_forgotten_deinit(&self->forgotten);
    cm_sums_deinit(&self->sums);
    cm_rows_deinit(&self->rows);
}

void cm_transaction_begin(cm_transaction *self) {
    if (self->handled++)
        return;
    cm_db_begin(self->db);
    int64_t version = cm_db_run(self->db, "PRAGMA data_version");
    bool others_wrote = version != self->data_version || !self->due_at_ms;
    if (others_wrote || self->has_removed || self->ids.known.count > MOST_KNOWN_ROWS)
        cm_row_ids_deinit(&self->ids);
    if (others_wrote) {
        cm_key_filter_deinit(&self->keys);
        cm_forgotten_refresh(&self->forgotten, self->db);
    }
    self->data_version = version;
    self->has_removed = false;
    int64_t length = CM_MAX(self->last_commit_ms * TIMES_THE_COMMIT, SHORT_TRANSACTION_MS);
    self->due_at_ms = cm_clock_ms() + CM_MIN(length, LONG_TRANSACTION_MS);
    cm_confirmed_time_advance(&self->confirmed, self->db);
}

bool cm_transaction_is_due(const cm_transaction *self) {
    return self->handled &&
           (self->handled >= MOST_IN_TRANSACTION || cm_clock_ms() >= self->due_at_ms);
}

bool cm_transaction_commit(cm_transaction *self, cm_error *err) {
    if (!self->handled) // The caller may have written rows of its own, such as offsets.
        return cm_db_commit(self->db, err);
    int64_t start = cm_clock_ms();
    cm_rows_write(&self->rows, self->db, &self->sums);
    cm_sums_write(&self->sums, self->db);
    cm_confirmed_time_advance(&self->confirmed, self->db);
    bool ok = cm_db_commit(self->db, err);
    self->last_commit_ms = cm_clock_ms() - start;
    self->handled = 0;
    return ok;
}

bool cm_transaction_find(cm_transaction *self, cm_crash_row *crash, cm_crash_row *earlier,
                         cm_arena *arena) {
    if (cm_key_filter_is_due(&self->keys, self->db)) {
        cm_rows_write(&self->rows, self->db, &self->sums);
        cm_key_filter_fill(&self->keys, self->db);
    }
    for (; cm_key_filter_may_hold(&self->keys, crash->key); crash->key++) {
        if (cm_rows_hold(&self->rows, crash->key))
            cm_rows_write(&self->rows, self->db, &self->sums);
        sqlite3_stmt *rows =
            cm_db_query(self->db, "SELECT * FROM crashes WHERE key = ?", CM_INT(crash->key));
        if (!cm_db_next(self->db, rows))
            return false;
        *earlier = cm_rows_read(rows, arena);
        sqlite3_reset(rows);
        if (earlier->key_check == crash->key_check)
            return true;
    }
    return false;
}

void cm_transaction_add(cm_transaction *self, const cm_crash_row *crash, int64_t arrived_at) {
    cm_sums_add(&self->sums, self->db, crash, arrived_at);
    cm_rows_add(&self->rows, crash);
    cm_key_filter_add(&self->keys, crash->key);
}

bool cm_transaction_remove(cm_transaction *self, const cm_crash_row *crash, bool expired) {
    cm_rows_delete(self->db, crash, &self->sums);
    self->has_removed = true;
    if (crash->rank == CM_RANK_FORGOTTEN)
        return false;
    cm_sums_remove(&self->sums, self->db, crash, expired);
    cm_db_run(self->db, "DELETE FROM samples WHERE crash = ?", CM_INT(crash->key));
    return cm_db_changes(self->db);
}

void cm_transaction_leave_key(cm_transaction *self, const cm_crash_row *crash) {
    cm_db_run(self->db, "INSERT INTO crashes(key, proof, rank, time) VALUES(?, ?, ?, ?)",
              CM_INT(crash->key), CM_INT(crash->key_check), CM_INT(CM_RANK_FORGOTTEN),
              CM_INT((crash->time / CM_DAY + 1) * CM_DAY));
    cm_key_filter_add(&self->keys, crash->key);
}
