#include "groups/ingest/transaction.h"

#include "base/clock.h"
#include "groups/db/search_text.h"
#include "groups/ingest/samples.h"

enum {
    MOST_IN_TRANSACTION = 500000,
    MOST_KNOWN_ROWS = 500000,
    // A transaction may last many times what its commit is likely to cost, within these bounds.
    SHORT_TRANSACTION_MS = 2000,
    LONG_TRANSACTION_MS = 30000,
    TIMES_THE_COMMIT = 10,
};

void cm_transaction_init(cm_transaction *self, cm_db *db) {
    *self = (cm_transaction){db, .columns.db = db,
                             .results = {db, .most_bytes = (int64_t)CM_DEFAULT_RESULTS_MIB << 20}};
    cm_confirmed_time_load(&self->confirmed, db);
}

void cm_transaction_deinit(cm_transaction *self) {
    cm_tag_numbers_deinit(&self->tags);
    cm_column_writer_deinit(&self->columns);
    free(self->unsearched.items);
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
    if (others_wrote || self->has_removed)
        cm_tag_numbers_deinit(&self->tags);
    cm_kept_results_load(&self->results);
    self->has_triage = cm_db_run(self->db, "SELECT 1 FROM triage LIMIT 1");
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

static void renew_search_texts(cm_transaction *self) {
    CM_SCOPED(cm_intmap) done = {0};
    for (size_t i = 0; i < self->unsearched.count; i++)
        if (!(*cm_intmap_at(&done, (uint64_t)self->unsearched.items[i]))++)
            cm_search_text_renew(self->db, self->unsearched.items[i]);
    self->unsearched.count = 0;
}

bool cm_transaction_commit(cm_transaction *self, cm_error *err) {
    if (!self->handled) // The caller may have written rows of its own, such as offsets.
        return cm_db_commit(self->db, err);
    int64_t start = cm_clock_ms();
    cm_rows_write(&self->rows, self->db, &self->sums);
    cm_column_writer_flush(&self->columns);
    cm_kept_results_save(&self->results);
    cm_sums_write(&self->sums, self->db);
    renew_search_texts(self);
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

// Of two tags with one key, the first counts.
static size_t number_tags(cm_transaction *self, const cm_result_summary *summary,
                          cm_known_row *variant, cm_tag_number *numbers) {
    size_t count = 0;
    bool is_taken[CM_COLUMN_COUNT] = {true};
    for (size_t i = 0; i < summary->tag_count; i++) {
        cm_tag_number tag = cm_tag_numbers_add(&self->tags, self->db, summary->tags[i], is_taken);
        if (tag.column)
            numbers[count++] = tag;
        is_taken[tag.column] = true;
    }
    if (!summary->reason.size && !summary->message.size)
        return count;
    CM_SCOPED(cm_buf) cause = {0};
    cm_message_add_pattern(&cause, summary->reason);
    cm_buf_add_char(&cause, '\n');
    cm_message_add_pattern(&cause, summary->message);
    numbers[count] = cm_tag_numbers_add_cause(&self->tags, self->db, cm_buf_str(&cause),
                                              &variant->room_for_causes);
    return count + 1;
}

void cm_transaction_add(cm_transaction *self, cm_crash_row *crash, const cm_result_summary *summary,
                        cm_known_row *variant, int64_t arrived_at, bool is_news) {
    cm_tag_number tags[CM_COLUMN_COUNT];
    const cm_slot_values values = {crash->variant, crash->user,
                                   crash->release, crash->time,
                                   tags,           number_tags(self, summary, variant, tags)};
    crash->slot = cm_column_writer_add(&self->columns, &values);
    cm_sums_add(&self->sums, self->db, crash, arrived_at, is_news);
    cm_rows_add(&self->rows, crash);
    cm_key_filter_add(&self->keys, crash->key);
    cm_samples_offer(&self->results, variant, crash, &self->ids.names.arena);
    cm_kept_results_add(&self->results, crash->slot, crash->key, summary->packed);
}

bool cm_transaction_remove(cm_transaction *self, const cm_crash_row *crash, bool expired) {
    cm_rows_delete(self->db, crash, &self->sums);
    self->has_removed = true;
    if (crash->rank == CM_RANK_FORGOTTEN)
        return false;
    cm_sums_remove(&self->sums, self->db, crash, expired);
    cm_column_writer_erase(&self->columns, crash->slot);
    cm_kept_results_remove(&self->results, crash->slot);
    cm_db_run(self->db, "DELETE FROM samples WHERE crash = ?", CM_INT(crash->key));
    bool was_sample = cm_db_changes(self->db);
    if (cm_db_run(self->db, "SELECT crash = ? FROM search WHERE variant = ?", CM_INT(crash->key),
                  CM_INT(crash->variant)))
        CM_VEC_PUSH(&self->unsearched, crash->variant);
    return was_sample;
}

void cm_transaction_leave_key(cm_transaction *self, const cm_crash_row *crash) {
    cm_db_run(self->db, "INSERT INTO crashes(key, proof, rank, time) VALUES(?, ?, ?, ?)",
              CM_INT(crash->key), CM_INT(crash->key_check), CM_INT(CM_RANK_FORGOTTEN),
              CM_INT((crash->time / CM_DAY + 1) * CM_DAY));
    cm_key_filter_add(&self->keys, crash->key);
}
