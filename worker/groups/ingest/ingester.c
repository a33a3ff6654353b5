#include "groups/ingest/ingester.h"

#include "base/clock.h"
#include "groups/ingest/result_consumer.h"
#include "groups/ingest/saved_cursor.h"
#include "process/heap.h"

enum { CONNECT_MS = 30000, MARK_EVERY_MS = 500, EXPIRE_EVERY_MS = CM_HOUR * 1000, YIELD_MS = 5 };
enum { REST_AFTER_MS = 5000 };

typedef struct {
    const cm_ingester_config *config;
    cm_results *results;
    int64_t heard_at_ms, mark_at_ms, expire_at_ms;
    bool is_resting;
    bool has_unsaved,
        has_caught_up; // Since the last commit, and since the marks were last updated.
} ingester;

static void count_batch(ingester *self, const cm_result_batch *batch) {
    for (size_t i = 0; i < batch->results.count; i++) {
        const cm_read_result *each = &batch->results.items[i];
        cm_writer_count(self->config->writer, &each->summary, each->result);
    }
    for (size_t i = 0; i < batch->sessions.count; i++) {
        const cm_read_sessions *each = &batch->sessions.items[i];
        cm_writer_count_sessions(self->config->writer, &each->sessions, each->seen_at);
    }
    if (batch->messages.count) {
        self->heard_at_ms = cm_clock_ms();
        self->has_unsaved = true;
    }
    self->has_caught_up |= batch->has_caught_up;
}

// Marks are updated only after catching up, so that a backlog is judged as a whole.
static bool commit_if_due(ingester *self, const cm_result_batch *batch, bool is_last, bool is_idle,
                          cm_error *err) {
    const cm_ingester_config *config = self->config;
    int64_t now_ms = cm_clock_ms();
    bool marks_are_due = self->has_caught_up && (is_last || now_ms >= self->mark_at_ms);
    if (!marks_are_due && !is_last && !cm_writer_is_due(config->writer))
        return true;
    for (size_t i = 0; i < CM_RESULT_TOPICS && self->has_unsaved; i++)
        cm_saved_cursor_save(config->db, &batch->cursors[i]);
    if (!cm_writer_commit(config->writer, err))
        return false;
    if (self->has_unsaved && self->results->confirm)
        self->results->confirm(self->results, batch->cursors);
    self->has_unsaved = false;
    // The results that were read meanwhile may have confirmed a later time.
    if (now_ms >= self->expire_at_ms || is_idle) {
        self->expire_at_ms = now_ms + EXPIRE_EVERY_MS;
        if (!cm_writer_expire(config->writer, err))
            return false;
    }
    if (marks_are_due && !cm_marks_update(config->db, config->marks, err))
        return false;
    self->has_caught_up &= !marks_are_due;
    cm_clock_sleep_ms(YIELD_MS); // To the other writers.
    self->mark_at_ms = cm_clock_ms() + MARK_EVERY_MS;
    return true;
}

static void rest_if_quiet(ingester *self) {
    bool is_quiet = cm_clock_ms() - self->heard_at_ms >= REST_AFTER_MS;
    if (is_quiet && !self->is_resting) {
        sqlite3_db_release_memory(cm_db_handle(self->config->db));
        cm_heap_trim();
    }
    self->is_resting = is_quiet;
}

static bool follow(const cm_ingester_config *config, cm_results *results, const cm_stop *stop,
                   cm_error *err) {
    ingester self = {config, results, .heard_at_ms = cm_clock_ms(),
                     .has_unsaved = config->from_start};
    CM_AUTO(cm_result_consumer) consumer = cm_result_consumer_create(results);
    for (bool is_last = false; !is_last;) {
        const cm_result_batch *batch = cm_result_consumer_next(consumer);
        if (batch->fault.code) {
            *err = batch->fault;
            return false;
        }
        count_batch(&self, batch);
        bool is_idle = config->idle_limit_ms >= 0 && batch->is_drained &&
                       batch->begun_at_ms - self.heard_at_ms >= config->idle_limit_ms;
        is_last = is_idle || cm_stop_is_requested(stop);
        if (!commit_if_due(&self, batch, is_last, is_idle, err))
            return false;
        rest_if_quiet(&self);
    }
    return true;
}

bool cm_ingester_run(const cm_ingester_config *config, const cm_stop *stop, cm_error *err) {
    int64_t timeout_ms = config->idle_limit_ms < 0 ? 0 : CONNECT_MS;
    cm_results *results = config->queue->open_results(config->queue, timeout_ms, stop, err);
    if (!results)
        return cm_stop_is_requested(stop);
    for (size_t i = 0; i < CM_RESULT_TOPICS && !config->from_start; i++)
        cm_saved_cursor_load(config->db, &results->cursors[i]);
    if (results->confirm) // What is dropped there must outlast a power cut here.
        cm_db_script(config->db, "PRAGMA synchronous = FULL");
    bool ok = follow(config, results, stop, err);
    results->close(results);
    return ok;
}
