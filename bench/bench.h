// What the parts of crashmill-bench share.
#pragma once

#include "builds.h"
#include "cli/command.h"
#include "cli/settings.h"
#include "figures.h"
#include "load.h"

typedef struct {
    const cm_arguments *args;
    const char *folder;      // For temporary files.
    const char *users_store; // With `reports`, the load is the user's own and there are no builds.
    CM_VEC(cm_str) reports;
    bench_builds builds;
    bench_shape shape;
    cm_settings settings; // With no store.
    const char *brokers;  // May be NULL.
    uint64_t events, warm_up, repeats, rate, paced_events, threads, workers, store_delay_ms;
    size_t wrong; // Results that were missing or wrong, so far.
    bench_figures figures;
} bench_run;

/** A store's location. The caller frees it. Unless it is the user's, it is new, and Redis knows
 *  nothing of its mappings. */
char *bench_new_store(bench_run *run, size_t build_count, cm_error *err);

extern const cm_command bench_command_copy;

// The suites. Each adds its figures to the run.
bool bench_in_process(bench_run *run, cm_error *err);
bool bench_through_kafka(bench_run *run, cm_error *err);
bool bench_peers(bench_run *run, cm_error *err);
bool bench_caches(bench_run *run, cm_error *err);
bool bench_joining(bench_run *run, cm_error *err);
bool bench_scaling(bench_run *run, cm_error *err);

static inline void bench_free_text(char **text) { free(*text); }
/** Declares a string that is freed at the end of its scope. */
#define BENCH_TEXT __attribute__((cleanup(bench_free_text))) char *
