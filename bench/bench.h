// What the parts of crashmill-bench share.
#pragma once

#include "cli/command.h"
#include "cli/settings.h"
#include "load.h"

typedef struct {
    size_t events, wrong;
    uint64_t event_bytes, result_bytes;
    double seconds, cpu_seconds, copy_cpu_seconds; // The last is 0 where no copy was run.
    size_t peak_memory;
    CM_VEC(double) latencies_ms;
    double paced_rate;
    cm_buf metrics; // As a worker serves them.
} bench_figures;

typedef struct {
    const cm_arguments *args;
    const char *store_path;
    cm_settings settings;
    bench_load *load;
    cm_pipeline *uncached; // What it gives is what every cached path must give.
    uint64_t events, rate, paced_events, threads;
    bench_figures figures;
} bench_run;

extern const cm_command bench_command_copy;

/** Appends the next event, and returns the hash that its result must have. */
cm_hash bench_next_event(bench_run *run, cm_buf *event);

bool bench_in_process(bench_run *run, cm_error *err);
bool bench_through_kafka(bench_run *run, cm_error *err);

/** The sum of the series that start with `prefix`. */
double bench_metric(cm_str metrics, const char *prefix);
void bench_print(bench_run *run, bool through_kafka, bool as_json);
