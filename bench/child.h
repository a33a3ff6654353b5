// The programs that the bench runs and measures.
#pragma once

#include <sys/types.h>

#include "bench.h"

typedef struct {
    const char *name;
    pid_t pid;
    double cpu_seconds; // Set once it has ended.
} bench_child;

/** Runs `words[0]` from the bench's own folder, with the user's Kafka flags after the words. */
bool bench_child_start(bench_child *child, const bench_run *run, const char *const *words,
                       cm_error *err);
/** Runs `words[0]` from there to its end, and replaces `printed`. `input` is a file for its stdin.
 *  That and `cpu_seconds` may be NULL. */
bool bench_capture(const char *const *words, const char *input, cm_file *printed,
                   double *cpu_seconds, cm_error *err);
bool bench_child_is_running(const bench_child *child);
double bench_child_cpu_seconds(const bench_child *child);
/** The part of that in librdkafka's own threads, which compress, inflate, send and receive. */
double bench_child_kafka_cpu_seconds(const bench_child *child);
size_t bench_child_peak_memory(const bench_child *child);
/** Waits for it, after a SIGTERM if `stop`. Fails unless it ended well. */
bool bench_child_finish(bench_child *child, bool stop, cm_error *err);

int bench_free_port(void);
/** Appends nothing if nothing answers. */
void bench_read_metrics(int port, cm_buf *metrics);
