#include "groups/ingest/result_consumer.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "db/packed.h"

enum { BATCHES = 4 };

struct cm_result_consumer {
    cm_results *results;
    cm_json *json;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    size_t filled, taken; // The last that was taken is still in use.
    bool is_closing;
    cm_result_batch batches[BATCHES];
};

static bool read_sessions(cm_result_consumer *self, const cm_message *message, int64_t seen_at,
                          cm_result_batch *batch, cm_error *err) {
    cm_read_sessions read = {.seen_at = seen_at};
    if (!cm_sessions_read(self->json, message->value, &batch->arena, &read.sessions, err))
        return false;
    CM_VEC_PUSH(&batch->sessions, read);
    return true;
}

static bool read_result(cm_result_consumer *self, const cm_message *message, int64_t seen_at,
                        cm_result_batch *batch, cm_error *err) {
    cm_read_result read = {.result = message->value};
    if (!(message->is_from_worker ? cm_result_summary_read_head : cm_result_summary_read)(
            self->json, read.result, seen_at, &batch->arena, &read.summary, err))
        return false;
    read.summary.packed = message->packed;
    if (!message->packed.size) {
        CM_SCOPED(cm_buf) packed = {0};
        cm_pack(read.result, &packed);
        read.summary.packed = cm_arena_copy(&batch->arena, cm_buf_str(&packed));
    }
    CM_VEC_PUSH(&batch->results, read);
    return true;
}

static void read_message(cm_result_consumer *self, const cm_message *message,
                         cm_result_batch *batch) {
    int64_t seen_at = message->time_ms ? message->time_ms / 1000 : cm_clock_wall_us() / 1000000;
    cm_error err;
    if (!(cm_sessions_probe(message->value) ? read_sessions : read_result)(self, message, seen_at,
                                                                           batch, &err))
        cm_log(CM_LOG_WARNING, "%s, partition %d, offset %" PRId64 ": skipped: %s", message->topic,
               message->partition, message->offset, err.text);
}

static bool fill(cm_result_consumer *self, cm_result_batch *batch) {
    cm_results *results = self->results;
    results->discard(results, &batch->messages);
    cm_arena_reset(&batch->arena);
    batch->results.count = batch->sessions.count = 0;
    batch->begun_at_ms = cm_clock_ms();
    if (!results->read(results, &batch->messages, &batch->fault))
        return false;
    for (size_t i = 0; i < batch->messages.count; i++)
        read_message(self, &batch->messages.items[i], batch);
    for (size_t i = 0; i < CM_RESULT_TOPICS; i++) {
        cm_result_cursor *copy = &batch->cursors[i];
        *copy = results->cursors[i];
        if (copy->places.count)
            copy->places.items = cm_arena_duplicate(
                &batch->arena, copy->places.items, copy->places.count * sizeof *copy->places.items);
    }
    batch->is_drained = results->is_drained;
    batch->has_caught_up = results->has_caught_up;
    return true;
}

static void *read_ahead(void *context) {
    cm_result_consumer *self = context;
    for (bool goes_on = true; goes_on;) {
        goes_on = fill(self, &self->batches[self->filled % BATCHES]);
        pthread_mutex_lock(&self->lock);
        self->filled++;
        pthread_cond_signal(&self->has_changed);
        while (!self->is_closing && self->filled - self->taken == BATCHES - 1)
            pthread_cond_wait(&self->has_changed, &self->lock);
        goes_on &= !self->is_closing;
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

cm_result_consumer *cm_result_consumer_create(cm_results *results) {
    cm_result_consumer *consumer = cm_alloc(1, sizeof *consumer);
    *consumer = (cm_result_consumer){results, cm_json_create(), .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .has_changed = PTHREAD_COND_INITIALIZER};
    consumer->thread = cm_thread_start(read_ahead, consumer);
    return consumer;
}

void cm_result_consumer_destroy(cm_result_consumer *consumer) {
    if (!consumer)
        return;
    pthread_mutex_lock(&consumer->lock);
    consumer->is_closing = true;
    pthread_cond_signal(&consumer->has_changed);
    pthread_mutex_unlock(&consumer->lock);
    pthread_join(consumer->thread, NULL);
    for (cm_result_batch *batch = consumer->batches; batch < consumer->batches + BATCHES; batch++) {
        consumer->results->discard(consumer->results, &batch->messages);
        free(batch->messages.items);
        free(batch->results.items);
        free(batch->sessions.items);
        cm_arena_deinit(&batch->arena);
    }
    cm_json_destroy(consumer->json);
    free(consumer);
}

const cm_result_batch *cm_result_consumer_next(cm_result_consumer *consumer) {
    pthread_mutex_lock(&consumer->lock);
    while (consumer->taken == consumer->filled)
        pthread_cond_wait(&consumer->has_changed, &consumer->lock);
    const cm_result_batch *batch = &consumer->batches[consumer->taken++ % BATCHES];
    pthread_cond_signal(&consumer->has_changed);
    pthread_mutex_unlock(&consumer->lock);
    return batch;
}
