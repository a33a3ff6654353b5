#include "timing.h"

#include <stdatomic.h>
#include <time.h>

#include "base/metrics.h"
#include "base/thread.h"

enum { BATCH = 48 }; // As many reference events as a worker's batch holds.

typedef struct {
    const bench_events *events;
    _Atomic size_t *next;
    size_t end, first; // The latter is that of the batch in hand.
    cm_pipeline *pipeline;
    pthread_t thread;
    size_t right, result_bytes;
    double cpu_seconds;
    bench_samples batch_ms;
    char apart_from_the_next[64];
} hand;

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double bench_seconds(void) { return seconds_on(CLOCK_MONOTONIC); }

static void check(size_t index, const cm_outcome *outcome, void *context) {
    hand *self = context;
    self->right +=
        cm_hash_equal(cm_hash_str(outcome->result), self->events->expected[self->first + index]);
    self->result_bytes += outcome->result.size;
}

static void *work(void *context) {
    hand *self = context;
    self->right = self->result_bytes = self->batch_ms.count = 0;
    while ((self->first = atomic_fetch_add(self->next, BATCH)) < self->end) {
        double start = bench_seconds();
        cm_pipeline_run(self->pipeline, self->events->texts + self->first,
                        CM_MIN(self->end - self->first, BATCH), check, self);
        CM_VEC_PUSH(&self->batch_ms, (bench_seconds() - start) * 1000);
    }
    self->cpu_seconds = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

static bench_cost work_through(bench_run *run, hand *hands, size_t threads, size_t first,
                               size_t count) {
    _Atomic size_t next = first;
    double start = bench_seconds(), events = (double)CM_MAX(count, 1);
    for (hand *each = hands; each < hands + threads; each++) {
        each->next = &next;
        each->end = first + count;
        each->thread = cm_thread_start(work, each);
    }
    bench_cost cost = {0};
    run->wrong += count;
    for (hand *each = hands; each < hands + threads; each++) {
        pthread_join(each->thread, NULL);
        each->next = NULL;
        run->wrong -= each->right;
        cost.cpu_us += each->cpu_seconds * 1e6 / events;
        cost.result_bytes += (double)each->result_bytes / events;
    }
    cost.us = (bench_seconds() - start) * 1e6 / events;
    return cost;
}

bool bench_time(bench_run *run, const bench_events *events, cm_settings settings,
                const char *location, bench_plan plan, bench_cost *cost, cm_error *err) {
    BENCH_TEXT made =
        location ? cm_strdup(location) : bench_new_store(run, events->build_count, err);
    CM_AUTO(cm_store) store = settings.store = made ? cm_store_create(made, err) : NULL;
    if (!store)
        return false;
    CM_AUTO(cm_engine) engine = cm_engine_create(&settings);
    hand *hands = cm_alloc(plan.threads, sizeof *hands);
    for (size_t i = 0; i < plan.threads; i++)
        hands[i] = (hand){.events = events, .pipeline = cm_pipeline_create(engine)};
    bench_cost early =
        work_through(run, hands, plan.threads, plan.first - plan.warm_up, plan.warm_up);
    CM_SCOPED(cm_buf) before = {0};
    CM_SCOPED(cm_buf) after = {0};
    cm_metrics_render(&before);
    *cost = work_through(run, hands, plan.threads, plan.first, plan.count);
    cost->early_cpu_us = early.cpu_us;
    cm_metrics_render(&after);
    bench_samples batch_ms = {0};
    for (hand *each = hands; each < hands + plan.threads; each++) {
        for (size_t i = 0; i < each->batch_ms.count; i++)
            CM_VEC_PUSH(&batch_ms, each->batch_ms.items[i]);
        free(each->batch_ms.items);
        cm_pipeline_destroy(each->pipeline);
    }
    if (plan.notes_details) {
        bench_note_throughput(run, (double)events->file.bytes.size / (double)events->count - 1,
                              *cost);
        bench_note_hits(&run->figures, cm_buf_str(&before), cm_buf_str(&after));
        bench_note_latencies(&run->figures, &batch_ms);
    }
    free(batch_ms.items);
    free(hands);
    return true;
}

void bench_note_throughput(bench_run *run, double event_bytes, bench_cost cost) {
    static const char rates[] = "Events a second";
    bench_figures *figures = &run->figures;
    bench_note(figures, (bench_meaning){"events", .label = "events"}, (double)run->events);
    bench_note(figures, (bench_meaning){"event_bytes", .label = "bytes in an event"}, event_bytes);
    bench_note(figures, (bench_meaning){"result_bytes", .label = "bytes in a result"},
               cost.result_bytes);
    bench_note(figures, (bench_meaning){"events_per_second", "events a second", .chart = rates},
               1e6 / cost.us);
    bench_note(
        figures,
        (bench_meaning){"events_per_cpu_second", "events for each CPU second", .chart = rates},
        1e6 / cost.cpu_us);
    bench_note(figures,
               (bench_meaning){"cpu_us_per_event", "CPU per event, us",
                               .chart = "CPU for an event, microseconds"},
               cost.cpu_us);
}
