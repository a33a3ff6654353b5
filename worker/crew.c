#include "crew.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "cli/stop.h"

enum { RETRY_MS = 1000, LOOK_EVERY_MS = 20, SHORT_WAIT_MS = 250, WAIT_FOR_STORE_MS = 120000 };

struct cm_crew {
    cm_crew_plan plan;
    cm_error fault;
    pthread_t reader, workers[];
};

// A batch, and those of its reports that are still to be published. While they wait, for a download
// or for the store, the thread goes on with other batches.
typedef struct {
    const cm_crew_plan *plan;
    cm_batch *batch;
    size_t left, indexes[CM_BATCH_MESSAGES];
    int64_t since_us, forward_at_ms, retry_at_ms;
    uint64_t progress;
    bool has_warned;
} job;

static void take_outcome(size_t position, const cm_outcome *outcome, void *context) {
    job *each = context;
    size_t index = each->indexes[position];
    // The report is sound, but lies in a store that is out of reach for now. In the end it is
    // rejected, with its reference, or one unreadable file would hold up every offset behind it.
    bool lacks_store = outcome->refusal && outcome->refusal->code == CM_UNAVAILABLE &&
                       cm_clock_ms() < each->forward_at_ms + WAIT_FOR_STORE_MS;
    if (lacks_store && !each->has_warned)
        cm_log(CM_LOG_WARNING, "waiting to try again: %s", outcome->refusal->text);
    each->has_warned |= lacks_store;
    bool gives_up =
        each->plan->forwards && (cm_clock_ms() >= each->forward_at_ms || cm_stop_is_requested());
    if (lacks_store || (outcome->is_waiting && !gives_up))
        each->indexes[each->left++] = index;
    else
        cm_publish(each->plan->publisher, each->batch, index, outcome);
}

static job begin(const cm_crew_plan *plan, cm_batch *batch) {
    job begun = {.plan = plan,
                 .batch = batch,
                 .since_us = cm_clock_wall_us(),
                 .forward_at_ms = cm_clock_ms() + SHORT_WAIT_MS};
    for (; begun.left < batch->count; begun.left++)
        begun.indexes[begun.left] = begun.left;
    return begun;
}

// Returns whether the job is still open.
static bool advance(job *each, cm_pipeline *pipeline) {
    const cm_crew_plan *plan = each->plan;
    uint64_t progress = cm_downloads_progress(plan->downloads);
    int64_t now = cm_clock_ms();
    bool is_last_try = cm_stop_is_requested();
    if (now < each->retry_at_ms && progress == each->progress && !is_last_try)
        return true;
    each->progress = progress;
    each->retry_at_ms = now < each->forward_at_ms ? each->forward_at_ms : now + RETRY_MS;
    cm_str reports[CM_BATCH_MESSAGES];
    size_t count = each->left;
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_message_t *message = each->batch->messages[each->indexes[i]];
        reports[i] = cm_kafka_value(message);
    }
    each->left = 0;
    cm_run_and_download(plan->downloads, each->since_us, pipeline, reports, count, take_outcome,
                        each);
    if (each->left && !is_last_try)
        return true;
    cm_batch_release(each->batch, !each->left);
    return false;
}

static void *work(void *context) {
    const cm_crew_plan *plan = context;
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(plan->engine);
    CM_VEC(job) open = {0};
    for (cm_batch *batch; cm_ledger_take(cm_consumer_ledger(plan->consumer),
                                         open.count ? LOOK_EVERY_MS : RETRY_MS, &batch);) {
        if (batch)
            CM_VEC_PUSH(&open, begin(plan, batch));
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
    cm_crew *crew = context;
    (void)cm_consumer_run(crew->plan.consumer, crew->plan.topic, &crew->fault);
    cm_ledger_close(cm_consumer_ledger(crew->plan.consumer));
    return NULL;
}

cm_crew *cm_crew_start(const cm_crew_plan *plan) {
    cm_crew *crew = cm_alloc(1, sizeof *crew + plan->thread_count * sizeof *crew->workers);
    crew->plan = *plan;
    for (size_t i = 0; i < plan->thread_count; i++)
        crew->workers[i] = cm_thread_start(work, &crew->plan);
    crew->reader = cm_thread_start(read_topic, crew);
    return crew;
}

bool cm_crew_finish(cm_crew *crew, cm_error *err) {
    if (!crew)
        return true;
    pthread_join(crew->reader, NULL);
    for (size_t i = 0; i < crew->plan.thread_count; i++)
        pthread_join(crew->workers[i], NULL);
    bool ok = crew->fault.code == CM_OK;
    if (!ok)
        *err = crew->fault;
    free(crew);
    return ok;
}
