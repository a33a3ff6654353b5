// The bench's own topics: events go in, and results are read back and checked.
#pragma once

#include "bench.h"

enum { BENCH_PATIENCE_MS = 60000 };

typedef struct bench_traffic bench_traffic;

/** Creates the topics, and fills the input topic with the run's events: the backlog. */
bench_traffic *bench_traffic_create(bench_run *run, cm_error *err);
/** Deletes the topics. */
void bench_traffic_destroy(bench_traffic *traffic);
CM_DEFINE_DROP(bench_traffic)

const char *bench_traffic_prefix(const bench_traffic *traffic);
cm_str bench_traffic_first_results(const bench_traffic *traffic);
/** The mean size of the backlog's events. */
double bench_traffic_event_bytes(const bench_traffic *traffic);

/** Only the results that are published from now on will be read. */
void bench_traffic_skip_results(bench_traffic *traffic);
/** Reads a result for each event of the backlog, and returns their mean size. */
double bench_traffic_check_backlog(bench_traffic *traffic);
/** Sends new events at the run's rate, and notes how long their results take. */
bool bench_traffic_measure_latency(bench_traffic *traffic, cm_error *err);
