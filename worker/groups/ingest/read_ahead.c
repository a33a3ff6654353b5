#include "groups/ingest/read_ahead.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

enum { LOTS = 4, MOST_MESSAGES = 1024, MOST_BYTES = 2 << 20 };

struct cm_read_ahead {
    cm_feed *feed;
    cm_json *json;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    size_t filled, taken; // The last that was taken is still in use.
    bool is_closing;
    cm_arrivals lots[LOTS];
};

static void empty(cm_arrivals *lot) {
    while (lot->arrivals.count)
        rd_kafka_message_destroy(lot->arrivals.items[--lot->arrivals.count].message);
    cm_arena_reset(&lot->arena);
}

static void read_message(cm_read_ahead *reader, cm_arrival *arrival, cm_arena *arena) {
    const rd_kafka_message_t *message = arrival->message;
    int64_t sent_at = rd_kafka_message_timestamp(message, NULL) / 1000, now = cm_db_now();
    arrival->seen_at = sent_at > 0 && sent_at < now ? sent_at : now;
    bool is_from_worker = cm_kafka_header(message, "processed-at-ms").size;
    cm_str result = cm_kafka_value(message);
    cm_error err;
    arrival->is_result = cm_result_summary_read(
        reader->json, is_from_worker ? cm_result_summary_without_stacks(result, arena) : result,
        arrival->seen_at, arena, &arrival->entry, &err);
    if (!arrival->is_result)
        cm_log(CM_LOG_WARNING, "%s, partition %d, offset %" PRId64 ": skipped: %s",
               rd_kafka_topic_name(message->rkt), message->partition, message->offset, err.text);
}

static bool fill(cm_read_ahead *reader, cm_arrivals *lot) {
    empty(lot);
    cm_feed_check(reader->feed);
    lot->begun_at_ms = cm_clock_ms();
    for (size_t bytes = 0; lot->arrivals.count < MOST_MESSAGES && bytes < MOST_BYTES;) {
        rd_kafka_message_t *message;
        cm_error err;
        if (!cm_feed_next(reader->feed, &message, &err)) {
            lot->fault = err;
            return false;
        }
        if (!message)
            break;
        CM_VEC_PUSH(&lot->arrivals, (cm_arrival){.message = message});
        read_message(reader, &CM_VEC_LAST(&lot->arrivals), &lot->arena);
        bytes += message->len;
    }
    lot->origin = cm_feed_origin_of(reader->feed);
    lot->is_drained = cm_feed_is_drained(reader->feed);
    lot->has_caught_up = cm_feed_has_caught_up(reader->feed);
    return true;
}

static void *read_on(void *context) {
    cm_read_ahead *reader = context;
    for (bool goes_on = true; goes_on;) {
        goes_on = fill(reader, &reader->lots[reader->filled % LOTS]);
        pthread_mutex_lock(&reader->lock);
        reader->filled++;
        pthread_cond_signal(&reader->has_changed);
        while (!reader->is_closing && reader->filled - reader->taken == LOTS - 1)
            pthread_cond_wait(&reader->has_changed, &reader->lock);
        goes_on &= !reader->is_closing;
        pthread_mutex_unlock(&reader->lock);
    }
    return NULL;
}

cm_read_ahead *cm_read_ahead_create(cm_feed *feed) {
    cm_read_ahead *reader = cm_alloc(1, sizeof *reader);
    reader->feed = feed;
    reader->json = cm_json_create();
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->has_changed, NULL);
    reader->thread = cm_thread_start(read_on, reader);
    return reader;
}

void cm_read_ahead_destroy(cm_read_ahead *reader) {
    if (!reader)
        return;
    pthread_mutex_lock(&reader->lock);
    reader->is_closing = true;
    pthread_cond_signal(&reader->has_changed);
    pthread_mutex_unlock(&reader->lock);
    pthread_join(reader->thread, NULL);
    for (cm_arrivals *lot = reader->lots; lot < reader->lots + LOTS; lot++) {
        empty(lot);
        free(lot->arrivals.items);
        cm_arena_deinit(&lot->arena);
    }
    cm_json_destroy(reader->json);
    pthread_cond_destroy(&reader->has_changed);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

const cm_arrivals *cm_read_ahead_next(cm_read_ahead *reader) {
    pthread_mutex_lock(&reader->lock);
    while (reader->taken == reader->filled)
        pthread_cond_wait(&reader->has_changed, &reader->lock);
    const cm_arrivals *lot = &reader->lots[reader->taken++ % LOTS];
    pthread_cond_signal(&reader->has_changed);
    pthread_mutex_unlock(&reader->lock);
    if (!lot->fault.code)
        cm_feed_note_origin(reader->feed, &lot->origin);
    return lot;
}
