// Timing the pipeline in this process, with every result checked.
#pragma once

#include "events.h"

typedef struct {
    size_t first, count; // The events that are timed.
    size_t warm_up;      // So many events before them are worked first, untimed.
    size_t threads;
    bool notes_details; // Adds hit rates and latencies to the run's figures.
} bench_plan;

typedef struct {
    double us, cpu_us, result_bytes; // For each event. The CPU is that of the pipeline's threads.
    double early_cpu_us;             // In process: for an event of the warm-up.
    double late_cpu_us;              // Through Kafka: for an event of the second half.
    double kafka_cpu_us;             // Through Kafka: the part in librdkafka's threads.
} bench_cost;

static inline bench_plan bench_usual_plan(const bench_run *run, size_t threads) {
    return (bench_plan){run->warm_up, run->events, run->warm_up, threads, false};
}

/** Times a new engine. With no `location`, it has a new store. */
bool bench_time(bench_run *run, const bench_events *events, cm_settings settings,
                const char *location, bench_plan plan, bench_cost *cost, cm_error *err);

double bench_seconds(void);
/** Adds the figures that every throughput run has. */
void bench_note_throughput(bench_run *run, double event_bytes, bench_cost cost);
