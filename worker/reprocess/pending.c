#include "reprocess/pending.h"

#include "base/clock.h"
#include "base/log.h"
#include "process/stop.h"
#include "queue/kafka/progress.h"
#include "symbols/image_counts.h"

enum {
    LOOK_EVERY_MS = 2000,
    // The store's records do not show that a damaged mapping was repaired, or what a source now
    // has.
    AFTER_FAULT_MS = 60000,
    FOR_SOURCES_MS = 601000,
};

typedef struct {
    cm_reprocess_session *session;
    cm_image_counts watched; // The images of the crashed threads that still wait.
    int64_t run_again_at_ms;
    size_t waiting, waiting_in_batch;
} sweeper;

static void sweeper_deinit(sweeper *self) { cm_image_counts_deinit(&self->watched); }

static void run_again_within(sweeper *self, int64_t milliseconds) {
    self->run_again_at_ms = CM_MIN(self->run_again_at_ms, cm_clock_ms() + milliseconds);
}

static void watch_images(sweeper *self, const cm_crash *crash) {
    for (size_t i = 0; crash->thread_count && i < crash->threads[crash->crashed].frame_count; i++) {
        const cm_image *image = cm_frame_image(crash, &crash->threads[crash->crashed].frames[i]);
        cm_image_counts_add(&self->watched, image);
        if (image && image->symbols->state > CM_SYMBOLS_FOUND)
            run_again_within(self, AFTER_FAULT_MS);
    }
}

static bool is_news(const rd_kafka_message_t *record, const cm_outcome *outcome, void *context) {
    sweeper *self = context;
    const cm_verdict *verdict = outcome->verdict;
    if (outcome->refusal) {
        cm_log(CM_LOG_WARNING, "%.*s stays pending: %s", CM_STR_ARG(cm_kafka_key(record)),
               outcome->refusal->text);
        if (outcome->refusal->code == CM_UNAVAILABLE)
            run_again_within(self, AFTER_FAULT_MS);
    }
    bool is_final = verdict && !verdict->failure && !verdict->provisional;
    if (verdict && !is_final)
        watch_images(self, outcome->crash);
    self->waiting_in_batch += !is_final;
    return cm_progress_is_news(outcome, cm_kafka_header(record, CM_SIGNATURE_HEADER),
                               cm_kafka_header(record, CM_FAILURE_HEADER));
}

static bool take_batch(rd_kafka_message_t *const *records, size_t count, void *context,
                       cm_error *err) {
    sweeper *self = context;
    self->waiting_in_batch = 0;
    if (!cm_reprocess_batch(self->session, records, count, is_news, self, err))
        return false;
    self->waiting += self->waiting_in_batch;
    return true;
}

static bool read_on(void *context, cm_error *err) {
    sweeper *self = context;
    return cm_pending_sweep(self->session->pending, take_batch, self, err);
}

static bool sweep(sweeper *self, bool only_new, bool watches, cm_error *err) {
    cm_reprocess_session *session = self->session;
    if (!only_new) {
        cm_reprocess_renew_engine(session);
        cm_pending_start_over(session->pending);
        cm_image_counts_deinit(&self->watched);
        self->run_again_at_ms = session->downloads ? cm_clock_ms() + FOR_SOURCES_MS : INT64_MAX;
    }
    session->published = session->held_for_key = self->waiting = 0;
    if (!cm_reprocess_retry(session, read_on, self, watches, err))
        return false;
    if (!only_new || session->published)
        cm_log(CM_LOG_INFO, "published %zu new results; %zu more still wait", session->published,
               self->waiting + session->held_for_key);
    if (cm_reprocess_check_keys(session, err))
        return true;
    if (watches)
        cm_log(CM_LOG_ERROR, "%s", err->text);
    return watches;
}

static bool have_symbols_changed(const sweeper *self) {
    size_t count = self->watched.images.count;
    const cm_counted_image *images = self->watched.images.items;
    cm_store_query *queries = cm_alloc(count, sizeof *queries);
    for (size_t i = 0; i < count; i++)
        queries[i] = (cm_store_query){
            .id = images[i].id, .code_id = images[i].code_id, .name = images[i].name};
    cm_store_find(self->session->settings->store, queries, count);
    bool changed = false;
    for (size_t i = 0; i < count; i++)
        changed |= queries[i].error.code == CM_OK &&
                   !(cm_hash_equal(queries[i].entry.blob, images[i].blob) &&
                     cm_hash_equal(queries[i].entry.unwind.blob, images[i].unwind));
    free(queries);
    return changed;
}

bool cm_reprocess_pending(cm_reprocess_session *session, bool watches, cm_error *err) {
    CM_SCOPED(sweeper) self = {.session = session};
    if (!sweep(&self, false, watches, err))
        return false;
    for (int64_t next_look = cm_clock_ms() + LOOK_EVERY_MS;
         watches && !cm_stop_is_requested(cm_process_stop()); cm_clock_sleep_ms(50)) {
        if (cm_clock_ms() < next_look)
            continue;
        bool only_new = cm_clock_ms() < self.run_again_at_ms && !have_symbols_changed(&self);
        if (!sweep(&self, only_new, watches, err))
            return false;
        next_look = cm_clock_ms() + LOOK_EVERY_MS;
    }
    return true;
}
