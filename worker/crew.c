#include "crew.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "cli/stop.h"

enum { RETRY_MS = 1000 };

struct cm_crew {
    cm_crew_plan plan;
    cm_error fault;
    pthread_t reader, workers[];
};

// The reports of a batch that are still to be published.
typedef struct {
    const cm_crew_plan *plan;
    cm_batch *batch;
    size_t count, left;
    size_t indexes[CM_BATCH_MESSAGES];
    bool has_warned;
} round_of_work;

static void take_outcome(size_t position, const cm_outcome *outcome, void *context) {
    round_of_work *round = context;
    size_t index = round->indexes[position];
    // The report is sound, but lies in a store that is out of reach for now.
    if (outcome->refusal && outcome->refusal->code == CM_UNAVAILABLE) {
        if (!round->has_warned)
            cm_log(CM_LOG_WARNING, "waiting to try again: %s", outcome->refusal->text);
        round->has_warned = true;
        round->indexes[round->left++] = index;
    } else {
        cm_publish(round->plan->publisher, round->batch, index, outcome);
    }
}

static bool work_on(const cm_crew_plan *plan, cm_pipeline *pipeline, cm_batch *batch) {
    round_of_work round = {.plan = plan, .batch = batch, .count = batch->count};
    for (size_t i = 0; i < batch->count; i++)
        round.indexes[i] = i;
    for (;; round.count = round.left, round.left = 0) {
        cm_str reports[CM_BATCH_MESSAGES];
        for (size_t i = 0; i < round.count; i++) {
            const rd_kafka_message_t *message = batch->messages[round.indexes[i]];
            reports[i] = (cm_str){message->payload, message->len};
        }
        cm_pipeline_run(pipeline, reports, round.count, take_outcome, &round);
        if (!round.left || cm_stop_is_requested())
            return !round.left;
        cm_clock_sleep_ms(RETRY_MS);
    }
}

static void *work(void *context) {
    const cm_crew_plan *plan = context;
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(plan->engine);
    for (cm_batch *batch; (batch = cm_ledger_take(cm_consumer_ledger(plan->consumer)));)
        cm_batch_release(batch, work_on(plan, pipeline, batch));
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
    pthread_join(crew->reader, NULL);
    for (size_t i = 0; i < crew->plan.thread_count; i++)
        pthread_join(crew->workers[i], NULL);
    bool ok = crew->fault.code == CM_OK;
    if (!ok)
        *err = crew->fault;
    free(crew);
    return ok;
}
