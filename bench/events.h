// The events of a run, generated or the user's, each with the hash that its result must have: that
// of what a pipeline with no caches gives. An event's id is its number.
#pragma once

#include "bench.h"

typedef struct bench_source bench_source;

bench_source *bench_source_create(bench_run *run, bench_shape shape, cm_error *err);
void bench_source_destroy(bench_source *source);
CM_DEFINE_DROP(bench_source)

/** Replaces what `event` holds. Fails on a report that is refused. */
bool bench_source_next(bench_source *source, cm_buf *event, cm_hash *expected, cm_error *err);

/** Some hundreds, one on each line. */
cm_str bench_source_first_results(const bench_source *source);
void bench_source_ship_release(bench_source *source);

/** Events that are made beforehand, in a temporary file with one on each line. All zero is empty.
 */
typedef struct {
    char *path; // By which a peer opens `fd`.
    int fd;
    cm_file file;
    size_t count, build_count;
    cm_str *texts;
    cm_hash *expected;
} bench_events;

/** Makes the run's warm-up events, and then its timed ones. */
bool bench_events_init(bench_events *events, bench_run *run, bench_shape shape, cm_error *err);
void bench_events_deinit(bench_events *events);

/** Takes the reports in the files, for bench_source_next to go round. */
bool bench_read_reports(bench_run *run, const cm_texts *paths, cm_arena *arena, cm_error *err);
