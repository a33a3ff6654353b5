#include "consume/worker_pool.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "base/waiting.h"
#include "process/stop.h"

enum { RETRY_MS = 1000, LOOK_EVERY_MS = 20, SHORT_WAIT_MS = 250, YIELD_AFTER_MS = 2000 };

typedef struct {
    const cm_worker_pool_plan *plan;
    pthread_t thread;
    _Atomic uint64_t steps; // Odd while it is in the pipeline, where it never waits for Kafka.
    cm_waiting waiting;
    uint64_t steps_seen;
    int64_t stuck_ms;
    char apart_from_the_next[64];
} hand;

struct cm_worker_pool {
    cm_worker_pool_plan plan;
    cm_error fault;
    cm_counter *opens;
    pthread_t reader;
    hand hands[];
};

// A batch, and those of its reports that are still to be published. While they wait, for a download
// or for the store, the thread goes on with other batches.
typedef struct {
    const cm_worker_pool_plan *plan;
    hand *hand;
    cm_batch *batch;
    size_t left, indexes[CM_BATCH_MESSAGES];
    int64_t since_us, forward_at_ms, retry_at_ms;
    uint64_t progress;
    size_t lacking_store; // How many of those that are left wait for it.
    bool has_warned;
} job;

// Transactions commit in order. So on the waiting topic, a report goes to the back if results are
// held up behind it.
static bool should_forward(const job *each) {
    int64_t late_ms = cm_clock_ms() - each->forward_at_ms;
    if (each->plan->forwards)
        return late_ms >= 0 || cm_stop_is_requested(cm_process_stop());
    return (late_ms >= YIELD_AFTER_MS || cm_stop_is_requested(cm_process_stop())) &&
           cm_inflight_holds_outputs(each->batch->inflight);
}

static cm_gauge *reports_waiting_for_store(void) {
    return cm_metrics_gauge("Reports that lie in a store that is out of reach.",
                            "crashmill_reports_waiting_for_store");
}

static void take_outcome(size_t position, const cm_outcome *outcome, void *context) {
    job *each = context;
    size_t index = each->indexes[position];
    each->hand->steps++;
    // The report is sound, but lies in a store that is out of reach. An outage never rejects.
    bool lacks_store = outcome->refusal && outcome->refusal->code == CM_UNAVAILABLE;
    each->lacking_store += lacks_store;
    if (lacks_store && !each->has_warned)
        cm_log(CM_LOG_WARNING, "waiting to try again: %s", outcome->refusal->text);
    each->has_warned |= lacks_store;
    if (lacks_store || (outcome->is_waiting && !should_forward(each)))
        each->indexes[each->left++] = index;
    else
        cm_publish(each->plan->publisher, each->batch, index, outcome);
    each->hand->steps++;
}

// Rejects the suspects that bring a child process down, and marks them in `rejected`. Fails if the
// process stops first.
static bool try_suspects(const cm_worker_pool_plan *plan, cm_batch *batch, uint64_t *rejected) {
    uint64_t suspects = cm_poison_check_are_wary(plan->trials) ? UINT64_MAX : batch->suspects;
    cm_str reports[CM_BATCH_MESSAGES];
    size_t indexes[CM_BATCH_MESSAGES], count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        indexes[count] = i;
        reports[count] = cm_kafka_value(batch->messages[i]);
        count += suspects >> i & 1;
    }
    for (size_t first = 0, guilty; first < count; first += guilty + 1) {
        cm_error cause;
        cm_trial_end end =
            cm_poison_check_run(plan->trials, reports + first, count - first, &guilty, &cause);
        if (end != CM_TRIAL_FAILED)
            return end == CM_TRIAL_PASSED;
        size_t index = indexes[first + guilty];
        cm_log(CM_LOG_ERROR, "rejecting %s/%d/%" PRId64 ": %s", plan->topic,
               batch->messages[index]->partition, batch->messages[index]->offset, cause.text);
        cm_publish_poison(plan->publisher, batch, index, &cause);
        *rejected |= UINT64_C(1) << index;
    }
    return true;
}

static job begin(hand *self, cm_batch *batch, uint64_t rejected) {
    job begun = {.plan = self->plan,
                 .hand = self,
                 .batch = batch,
                 .since_us = cm_clock_wall_us(),
                 .forward_at_ms = cm_clock_ms() + SHORT_WAIT_MS};
    for (size_t i = 0; i < batch->count; i++)
        if (!(rejected >> i & 1))
            begun.indexes[begun.left++] = i;
    return begun;
}

// Returns whether the job is still open.
static bool advance(job *each, cm_pipeline *pipeline) {
    const cm_worker_pool_plan *plan = each->plan;
    uint64_t progress = cm_downloads_progress(plan->downloads);
    int64_t now = cm_clock_ms();
    bool is_last_try = cm_stop_is_requested(cm_process_stop());
    if (now < each->retry_at_ms && progress == each->progress && !is_last_try)
        return true;
    each->progress = progress;
    each->retry_at_ms = now < each->forward_at_ms ? each->forward_at_ms : now + RETRY_MS;
    cm_str reports[CM_BATCH_MESSAGES];
    size_t count = 0, lacked_store = each->lacking_store;
    for (size_t i = 0; i < each->left; i++) {
        size_t index = each->indexes[i];
        if (each->batch->revoked >> index & 1) // The partition's next owner has it.
            continue;
        each->indexes[count] = index;
        reports[count++] = cm_kafka_value(each->batch->messages[index]);
    }
    each->left = each->lacking_store = 0;
    each->hand->steps++;
    cm_run_and_download(plan->downloads, each->since_us, pipeline, reports, count, take_outcome,
                        each);
    each->hand->steps++;
    if (each->lacking_store != lacked_store)
        *reports_waiting_for_store() += each->lacking_store - lacked_store;
    if (each->left && !is_last_try)
        return true;
    cm_batch_release(each->batch, !each->left);
    return false;
}

static void *work(void *context) {
    hand *self = context;
    const cm_worker_pool_plan *plan = self->plan;
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(plan->engine);
    CM_VEC(job) open = {0};
    cm_waiting_show(&self->waiting);
    for (cm_batch *batch; cm_inflight_take(cm_consumer_inflight(plan->consumer),
                                           open.count ? LOOK_EVERY_MS : RETRY_MS, &batch);) {
        uint64_t rejected = 0;
        if (batch && !try_suspects(plan, batch, &rejected))
            cm_batch_release(batch, false);
        else if (batch)
            CM_VEC_PUSH(&open, begin(self, batch, rejected));
        size_t kept = 0;
        for (size_t i = 0; i < open.count; i++)
            if (advance(&open.items[i], pipeline) && kept++ != i)
                open.items[kept - 1] = open.items[i];
        open.count = kept;
    }
    free(open.items);
    return NULL;
}

static void *read_topic(void *context) {
    cm_worker_pool *crew = context;
    (void)cm_consumer_run(crew->plan.consumer, crew->plan.topic, &crew->fault);
    cm_inflight_close(cm_consumer_inflight(crew->plan.consumer));
    return NULL;
}

cm_worker_pool *cm_worker_pool_start(const cm_worker_pool_plan *plan) {
    cm_worker_pool *crew = cm_alloc(1, sizeof *crew + plan->thread_count * sizeof *crew->hands);
    crew->plan = *plan;
    reports_waiting_for_store();
    crew->opens = cm_metrics_counter("Mapping files opened.", "crashmill_mapping_opens_total");
    for (hand *each = crew->hands; each < crew->hands + plan->thread_count; each++) {
        each->plan = &crew->plan;
        each->thread = cm_thread_start(work, each);
    }
    crew->reader = cm_thread_start(read_topic, crew);
    return crew;
}

int64_t cm_worker_pool_stuck_ms(cm_worker_pool *crew, int64_t elapsed_ms) {
    int64_t longest = 0;
    for (size_t i = 0; crew && i < crew->plan.thread_count; i++) {
        hand *each = &crew->hands[i];
        // A batch that opens many mappings is making progress too.
        uint64_t steps = each->steps + 2 * *crew->opens;
        if (steps % 2 == 0 || steps != each->steps_seen)
            each->stuck_ms = 0;
        else if (!each->waiting)
            each->stuck_ms += elapsed_ms;
        each->steps_seen = steps;
        longest = CM_MAX(longest, each->stuck_ms);
    }
    return longest;
}

bool cm_worker_pool_finish(cm_worker_pool *crew, cm_error *err) {
    if (!crew)
        return true;
    pthread_join(crew->reader, NULL);
    for (size_t i = 0; i < crew->plan.thread_count; i++)
        pthread_join(crew->hands[i].thread, NULL);
    bool ok = crew->fault.code == CM_OK;
    if (!ok)
        *err = crew->fault;
    ok = cm_committer_finish(crew->plan.committer, err) && ok;
    free(crew);
    return ok;
}
