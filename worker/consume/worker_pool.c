#include "consume/worker_pool.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "process/hang_watch.h"
#include "queue/routing.h"

enum { RETRY_MS = 1000, LOOK_EVERY_MS = 20, SHORT_WAIT_MS = 250, YIELD_AFTER_MS = 2000 };
// A new worker downloads hundreds of mappings at once, so the store gets more time than a source.
enum { MORE_FOR_THE_STORE_MS = 750 };
enum { PATIENCE_MS = 100 }; // Running a report again costs less than a longer wait for its mapping.

typedef struct {
    cm_worker_pool *pool;
    cm_topic topic;
    pthread_t thread;
    cm_hang_watch watch; // In the pipeline it never waits for the queue.
    char apart_from_the_next[64];
} pool_thread;

struct cm_worker_pool {
    cm_worker_pool_config config;
    cm_gauge *waiting_for_store;
    size_t count;
    _Atomic size_t ended_count;
    pool_thread threads[];
};

// A batch, and those of its reports that have no outcome yet. While they wait, for a download or
// for the store, the thread goes on with other batches.
typedef struct {
    const cm_worker_pool_config *config;
    pool_thread *thread;
    cm_batch *batch;
    size_t left, indexes[CM_BATCH_MESSAGES];
    size_t lacking_store; // How many of those that are left wait for it.
    int64_t since_us, forward_at_ms, retry_at_ms;
    uint64_t download_progress;
    bool has_warned;
} open_batch;

// After a short wait for a download, a report goes to the waiting topic. From there it goes to the
// back again only if results are held up behind it.
static bool should_forward(const open_batch *open, bool waits_for_store) {
    cm_inbox *inbox = open->config->inbox;
    bool is_stopping = cm_stop_is_requested(open->config->stop);
    int64_t late_ms = cm_clock_ms() - open->forward_at_ms;
    if (waits_for_store && !inbox->has_waiting_topic)
        return false;
    if (waits_for_store)
        late_ms -= MORE_FOR_THE_STORE_MS;
    if (open->thread->topic == CM_TOPIC_RAW)
        return late_ms >= 0 || is_stopping;
    return (late_ms >= YIELD_AFTER_MS || is_stopping) &&
           inbox->holds_up_results(inbox, open->batch);
}

static void settle(const open_batch *open, size_t index, const cm_outcome *outcome) {
    cm_inbox *inbox = open->config->inbox;
    cm_output *outputs[CM_MOST_OUTPUTS];
    size_t count =
        cm_route_outcome(&open->batch->messages[index], outcome, open->config->stamp, outputs);
    for (size_t i = 0; i < count; i++)
        inbox->settle(inbox, open->batch, outputs[i]);
}

static void take_outcome(size_t position, const cm_outcome *outcome, void *context) {
    open_batch *open = context;
    size_t index = open->indexes[position];
    open->thread->watch.steps++;
    // The report is sound, but lies in a store that is out of reach. An outage never rejects.
    bool lacks_store = outcome->refusal && outcome->refusal->code == CM_UNAVAILABLE;
    open->lacking_store += lacks_store;
    if (lacks_store && !open->has_warned)
        cm_log(CM_LOG_WARNING, "waiting to try again: %s", outcome->refusal->text);
    open->has_warned |= lacks_store;
    if (lacks_store || (outcome->is_waiting && !should_forward(open, outcome->waits_for_store)))
        open->indexes[open->left++] = index;
    else
        settle(open, index, outcome);
    open->thread->watch.steps++;
}

static void reject_poison(const cm_message *message, const cm_error *cause, void *context) {
    const open_batch *open = context;
    cm_inbox *inbox = open->config->inbox;
    cm_log(CM_LOG_ERROR, "rejecting %s/%d/%" PRId64 ": %s", message->topic, message->partition,
           message->offset, cause->text);
    inbox->settle(inbox, open->batch, cm_route_poison(message, cause, open->config->stamp));
}

// Fails if it is told to stop before the suspects are cleared.
static bool begin(open_batch *open, pool_thread *thread, cm_batch *batch) {
    *open = (open_batch){&thread->pool->config, thread, .batch = batch};
    uint64_t poison = 0;
    if (!cm_poison_check_batch(open->config->poison_check, batch, &poison, reject_poison, open))
        return false;
    for (size_t i = 0; i < batch->count; i++)
        if (!(poison >> i & 1))
            open->indexes[open->left++] = i;
    open->since_us = cm_clock_wall_us();
    open->forward_at_ms = cm_clock_ms() + SHORT_WAIT_MS;
    return true;
}

static void run_pipeline(open_batch *open, cm_pipeline *pipeline) {
    cm_str reports[CM_BATCH_MESSAGES];
    size_t count = 0, lacked_store = open->lacking_store;
    for (size_t i = 0; i < open->left; i++) {
        size_t index = open->indexes[i];
        if (open->batch->revoked >> index & 1)
            continue;
        open->indexes[count] = index;
        reports[count++] = open->batch->messages[index].value;
    }
    open->left = open->lacking_store = 0;
    open->thread->watch.steps++;
    cm_run_and_download(open->config->downloads, open->since_us, pipeline, reports, count,
                        take_outcome, open);
    open->thread->watch.steps++;
    if (open->lacking_store != lacked_store)
        *open->thread->pool->waiting_for_store += open->lacking_store - lacked_store;
}

// Returns whether the batch is still open.
static bool advance(open_batch *open, cm_pipeline *pipeline) {
    const cm_worker_pool_config *config = open->config;
    uint64_t progress =
        cm_downloads_progress(config->downloads) + cm_engine_progress(config->engine);
    int64_t now_ms = cm_clock_ms();
    bool is_last_try = cm_stop_is_requested(config->stop);
    if (now_ms < open->retry_at_ms && progress == open->download_progress && !is_last_try)
        return true;
    open->download_progress = progress;
    open->retry_at_ms = now_ms < open->forward_at_ms ? open->forward_at_ms : now_ms + RETRY_MS;
    run_pipeline(open, pipeline);
    if (open->left && !is_last_try)
        return true;
    config->inbox->release(config->inbox, open->batch, !open->left);
    return false;
}

static void *work(void *context) {
    pool_thread *self = context;
    cm_inbox *inbox = self->pool->config.inbox;
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(self->pool->config.engine);
    CM_VEC(open_batch) open = {0};
    cm_pipeline_set_patience(pipeline, PATIENCE_MS);
    cm_waiting_show(&self->watch.waiting);
    cm_batch *batch;
    while (inbox->take(inbox, self->topic, open.count ? LOOK_EVERY_MS : RETRY_MS, &batch)) {
        open_batch begun;
        if (batch && begin(&begun, self, batch))
            CM_VEC_PUSH(&open, begun);
        else if (batch)
            inbox->release(inbox, batch, false);
        size_t kept = 0;
        for (size_t i = 0; i < open.count; i++)
            if (advance(&open.items[i], pipeline) && kept++ != i)
                open.items[kept - 1] = open.items[i];
        open.count = kept;
    }
    free(open.items);
    self->pool->ended_count++;
    return NULL;
}

cm_worker_pool *cm_worker_pool_create(const cm_worker_pool_config *config) {
    size_t count = config->thread_count + config->inbox->has_waiting_topic;
    cm_worker_pool *pool = cm_alloc(1, sizeof *pool + count * sizeof *pool->threads);
    pool->config = *config;
    pool->count = count;
    pool->waiting_for_store = cm_metrics_gauge("Reports that lie in a store that is out of reach.",
                                               "crashmill_reports_waiting_for_store");
    for (size_t i = 0; i < count; i++) {
        pool->threads[i].pool = pool;
        pool->threads[i].topic = i < config->thread_count ? CM_TOPIC_RAW : CM_TOPIC_WAITING;
        pool->threads[i].thread = cm_thread_start(work, &pool->threads[i]);
    }
    return pool;
}

void cm_worker_pool_destroy(cm_worker_pool *pool) {
    for (size_t i = 0; pool && i < pool->count; i++)
        pthread_join(pool->threads[i].thread, NULL);
    free(pool);
}

bool cm_worker_pool_has_ended(const cm_worker_pool *pool) {
    return pool->ended_count == pool->count;
}

int64_t cm_worker_pool_stuck_ms(cm_worker_pool *pool, int64_t elapsed_ms) {
    int64_t longest = 0;
    for (size_t i = 0; i < pool->count; i++) {
        int64_t stuck_ms = cm_hang_watch_stuck_ms(&pool->threads[i].watch, elapsed_ms);
        longest = CM_MAX(longest, stuck_ms);
    }
    return longest;
}
