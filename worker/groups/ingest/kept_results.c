#include "groups/ingest/kept_results.h"

#include "groups/db/sample.h"

enum { ROW_BYTES = 32, REMOVED_AT_ONCE = 64 };

void cm_kept_results_load(cm_kept_results *self) {
    sqlite3_stmt *row =
        cm_db_query(self->db, "SELECT oldest_result, result_bytes, sample_bytes FROM state");
    while (cm_db_next(self->db, row))
        *self = (cm_kept_results){self->db, self->most_bytes, cm_db_int(row, 0), cm_db_int(row, 1),
                                  cm_db_int(row, 2)};
}

void cm_kept_results_save(const cm_kept_results *self) {
    cm_db_run(self->db, "UPDATE state SET oldest_result = ?, result_bytes = ?, sample_bytes = ?",
              CM_INT(self->oldest), CM_INT(self->bytes), CM_INT(self->sample_bytes));
}

static void shorten_sample(cm_db *db, int64_t slot, int64_t crash) {
    CM_SCOPED(cm_buf) text = {0};
    sqlite3_stmt *row = cm_db_query(db, "SELECT bytes FROM results WHERE slot = ?", CM_INT(slot));
    while (cm_db_next(db, row))
        cm_sample_shorten(cm_db_bytes(row, 0), &text);
    cm_db_run(db, "UPDATE samples SET result = ? WHERE crash = ?", CM_TEXT(cm_buf_str(&text)),
              CM_INT(crash));
}

// Returns whether there were any. Deleting the row that a query is at does not disturb it.
static bool remove_oldest(cm_kept_results *self, int64_t from, int64_t room_for_samples) {
    cm_db *db = self->db;
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT slot, crash, length(bytes), EXISTS (SELECT 1 FROM "
                                     "samples WHERE crash = results.crash)"
                                     " FROM results WHERE slot >= ? ORDER BY slot",
                                     CM_INT(from));
    int count = 0;
    for (; count < REMOVED_AT_ONCE && self->bytes > self->most_bytes - self->most_bytes / 256 &&
           cm_db_next(db, rows);
         count++) {
        int64_t slot = cm_db_int(rows, 0), size = cm_db_int(rows, 2) + ROW_BYTES;
        bool is_sample = cm_db_int(rows, 3);
        self->sample_bytes -= slot < self->oldest ? size : 0;
        self->oldest = CM_MAX(self->oldest, slot + 1);
        if (is_sample && self->sample_bytes + size <= room_for_samples) {
            self->sample_bytes += size;
            continue;
        }
        if (is_sample)
            shorten_sample(db, slot, cm_db_int(rows, 1));
        cm_db_run(db, "DELETE FROM results WHERE slot = ?", CM_INT(slot));
        self->bytes -= size;
    }
    sqlite3_reset(rows);
    return count > 0;
}

void cm_kept_results_add(cm_kept_results *self, int64_t slot, int64_t crash, cm_str packed) {
    cm_db_run(self->db, "INSERT INTO results VALUES(?, ?, ?)", CM_INT(slot), CM_INT(crash),
              CM_BLOB(packed));
    self->bytes += (int64_t)packed.size + ROW_BYTES;
    // The samples have more than their half only after the limit was lowered.
    for (bool goes_on = true; goes_on && self->bytes > self->most_bytes;)
        goes_on = self->sample_bytes > self->most_bytes / 2
                      ? remove_oldest(self, 0, 0)
                      : remove_oldest(self, self->oldest, self->most_bytes / 2);
}

bool cm_kept_results_differ(const cm_kept_results *self, int64_t slot, cm_str packed) {
    return cm_db_run(self->db, "SELECT bytes <> ? FROM results WHERE slot = ?", CM_BLOB(packed),
                     CM_INT(slot));
}

void cm_kept_results_remove(cm_kept_results *self, int64_t slot) {
    int64_t size = cm_db_run(self->db, "SELECT length(bytes) + ? FROM results WHERE slot = ?",
                             CM_INT(ROW_BYTES), CM_INT(slot));
    if (size)
        cm_db_run(self->db, "DELETE FROM results WHERE slot = ?", CM_INT(slot));
    self->bytes -= size;
    self->sample_bytes -= slot < self->oldest ? size : 0;
}

void cm_kept_results_release(cm_kept_results *self, int64_t slot) {
    if (slot < self->oldest)
        cm_kept_results_remove(self, slot);
}
