// The pipeline alone, on one thread. A latency is that of one batch.
#include <time.h>

#include "base/metrics.h"
#include "bench.h"

enum { BATCH = 48 };

typedef struct {
    bench_figures *figures;
    cm_hash expected[BATCH];
} checker;

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void check(size_t index, const cm_outcome *outcome, void *context) {
    checker *with = context;
    with->figures->wrong +=
        outcome->refusal || !cm_hash_equal(cm_hash_str(outcome->result), with->expected[index]);
    with->figures->result_bytes += outcome->result.size;
}

bool bench_in_process(bench_run *run, cm_error *err) {
    (void)err;
    CM_AUTO(cm_engine) engine = cm_engine_create(&run->settings);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    bench_figures *figures = &run->figures;
    checker with = {.figures = figures};
    cm_buf events[BATCH] = {0};
    cm_str texts[BATCH];
    while (figures->events < run->events) {
        size_t count = CM_MIN(run->events - figures->events, BATCH);
        for (size_t i = 0; i < count; i++) {
            events[i].size = 0;
            with.expected[i] = bench_next_event(run, &events[i]);
            texts[i] = cm_buf_str(&events[i]);
        }
        double start = seconds_on(CLOCK_MONOTONIC), cpu_start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        cm_pipeline_run(pipeline, texts, count, check, &with);
        double seconds = seconds_on(CLOCK_MONOTONIC) - start;
        figures->cpu_seconds += seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
        figures->seconds += seconds;
        CM_VEC_PUSH(&figures->latencies_ms, seconds * 1000);
        figures->events += count;
    }
    for (size_t i = 0; i < BATCH; i++)
        cm_buf_deinit(&events[i]);
    cm_metrics_render(&figures->metrics);
    return true;
}
