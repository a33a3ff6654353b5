// Gives out each topic's reports in the order of their turns, and writes a batch's outputs when it
// is released. A report that was given out and never settled stays where it is, for the next inbox.
#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "process/lock.h"
#include "queue/delivery_metrics.h"
#include "queue/local/sides.h"
#include "queue/local/tables.h"
#include "queue/routing.h"

enum { MOST_IN_HAND = 1024, MOST_BYTES_IN_HAND = 64 << 20 };
enum { RETRY_MS = 250, WARN_EVERY_TRIES = 40 };

typedef struct {
    pthread_mutex_t lock; // One thread at a time looks for reports.
    cm_tables tables;
    int64_t last_turn, last_suspect, read_at_ms;
    _Atomic size_t in_hand, bytes_in_hand;
} topic_reader;

typedef struct {
    cm_batch batch;
    topic_reader *from;
    size_t bytes;
    cm_arena arena;
    cm_settled settled;
} local_batch;

typedef struct {
    cm_inbox inbox;
    cm_stop *stop;
    topic_reader raw, waiting;
    pthread_mutex_t writer_lock;
    cm_tables writer;
    _Atomic int64_t busy_at_ms;
    _Atomic bool has_failed;
    cm_error fault;
} inbox;

static bool has_hands_full(const topic_reader *from) {
    return from->in_hand + CM_BATCH_MESSAGES > MOST_IN_HAND ||
           from->bytes_in_hand > MOST_BYTES_IN_HAND;
}

static local_batch *read_batch(inbox *self, topic_reader *from, cm_topic topic) {
    if (has_hands_full(from))
        return NULL;
    cm_db *db = from->tables.db;
    sqlite3_stmt *rows =
        cm_db_query(db, CM_SELECT_REPORTS " WHERE topic = ? AND turn > ? ORDER BY turn",
                    CM_INT(topic), CM_INT(from->last_turn));
    local_batch *read = cm_db_next(db, rows) ? cm_alloc(1, sizeof *read) : NULL;
    for (bool goes_on = read; goes_on;) {
        cm_batch *batch = &read->batch;
        cm_message message = cm_tables_report(rows, &read->arena).message;
        from->last_turn = message.offset;
        from->in_hand++;
        from->bytes_in_hand += message.value.size;
        read->from = from;
        read->bytes += message.value.size;
        batch->suspects |= (uint64_t)(message.offset <= from->last_suspect) << batch->count;
        batch->messages[batch->count++] = message;
        goes_on = batch->count < CM_BATCH_MESSAGES && read->bytes < CM_LOCAL_BATCH_BYTES &&
                  cm_db_next(db, rows);
    }
    cm_error err;
    if (!cm_tables_end(&from->tables, &err) && !atomic_exchange(&self->has_failed, true)) {
        self->fault = err;
        cm_stop_request(self->stop);
    }
    return read;
}

static bool take(cm_inbox *side, cm_topic topic, int timeout_ms, cm_batch **batch) {
    inbox *self = (inbox *)side;
    topic_reader *from = topic == CM_TOPIC_RAW ? &self->raw : &self->waiting;
    int64_t end_ms = cm_clock_ms() + timeout_ms;
    *batch = NULL;
    if (cm_stop_is_requested(self->stop)) {
        bool has_open_batches = from->in_hand > 0;
        cm_clock_sleep_ms(has_open_batches ? 5 : 0);
        return has_open_batches;
    }
    const struct timespec end = {end_ms / 1000, end_ms % 1000 * 1000000};
    if (pthread_mutex_clocklock(&from->lock, CLOCK_MONOTONIC, &end) != 0)
        return true;
    while (!(*batch = (cm_batch *)read_batch(self, from, topic)) && cm_clock_ms() < end_ms) {
        int64_t pause_ms = cm_local_pause_ms(cm_clock_ms() - from->read_at_ms);
        if (cm_stop_wait(self->stop, CM_MIN(pause_ms, end_ms - cm_clock_ms())))
            break;
    }
    if (*batch)
        from->read_at_ms = cm_clock_ms();
    pthread_mutex_unlock(&from->lock);
    return true;
}

static void settle(cm_inbox *side, cm_batch *batch, cm_output *output) {
    (void)side;
    cm_settled_add(&((local_batch *)batch)->settled, output);
}

// A full disk may pass, and until then there is nothing better to do.
static bool write_outputs(inbox *self, const cm_settled *settled) {
    CM_LOCK(&self->writer_lock);
    cm_error err;
    for (int tries = 0; !cm_tables_settle(&self->writer, settled, &err); tries++) {
        if (tries % WARN_EVERY_TRIES == 0)
            cm_log(CM_LOG_WARNING, "results wait: %s", err.text);
        if (cm_stop_wait(self->stop, RETRY_MS))
            return false;
    }
    return true;
}

static void release(cm_inbox *side, cm_batch *batch, bool is_whole) {
    (void)is_whole; // Each report is done by itself.
    inbox *self = (inbox *)side;
    local_batch *done = (local_batch *)batch;
    bool is_written = write_outputs(self, &done->settled);
    for (size_t i = 0; i < done->settled.outputs.count; i++) {
        if (is_written)
            cm_delivery_metrics_count(done->settled.outputs.items[i]);
        cm_output_destroy(done->settled.outputs.items[i]);
    }
    self->busy_at_ms = cm_clock_ms();
    done->from->bytes_in_hand -= done->bytes;
    done->from->in_hand -= batch->count;
    cm_settled_deinit(&done->settled);
    cm_arena_deinit(&done->arena);
    free(done);
}

// Its own results wait for it, and so do later reports once the inbox's hands are full.
static bool holds_up_results(cm_inbox *side, cm_batch *batch) {
    (void)side;
    const local_batch *open = (local_batch *)batch;
    return open->settled.outputs.count || has_hands_full(open->from);
}

static int64_t idle_ms(cm_inbox *side) {
    inbox *self = (inbox *)side;
    return self->raw.in_hand || self->waiting.in_hand ? -1 : cm_clock_ms() - self->busy_at_ms;
}

static bool is_ready(cm_inbox *side) { return !((inbox *)side)->has_failed; }

static bool close_inbox(cm_inbox *side, cm_error *err) {
    inbox *self = (inbox *)side;
    bool ok = !self->has_failed;
    if (!ok)
        *err = self->fault;
    cm_tables_deinit(&self->raw.tables);
    cm_tables_deinit(&self->waiting.tables);
    cm_tables_deinit(&self->writer);
    free(self);
    return ok;
}

// The first reports are those that the last inbox had in hand, if it died.
static bool open_reader(topic_reader *reader, const char *folder, cm_topic topic, cm_error *err) {
    pthread_mutex_init(&reader->lock, NULL);
    if (!cm_tables_init(&reader->tables, folder, err))
        return false;
    reader->last_suspect = cm_db_run(
        reader->tables.db,
        "SELECT max(turn) FROM (SELECT turn FROM reports WHERE topic = ? ORDER BY turn LIMIT ?)",
        CM_INT(topic), CM_INT(MOST_IN_HAND));
    return cm_tables_end(&reader->tables, err);
}

cm_inbox *cm_local_open_inbox(cm_queue *queue, const cm_inbox_config *config, cm_stop *stop,
                              cm_error *err) {
    (void)config;
    inbox *self = cm_alloc(1, sizeof *self);
    *self = (inbox){{true, take, settle, release, holds_up_results, idle_ms, is_ready, close_inbox},
                    stop,
                    .writer_lock = PTHREAD_MUTEX_INITIALIZER,
                    .busy_at_ms = cm_clock_ms()};
    cm_delivery_metrics_init();
    if (open_reader(&self->raw, queue->location, CM_TOPIC_RAW, err) &&
        open_reader(&self->waiting, queue->location, CM_TOPIC_WAITING, err) &&
        cm_tables_init(&self->writer, queue->location, err))
        return &self->inbox;
    close_inbox(&self->inbox, err);
    return NULL;
}
