// The measurements of a run: each has one sample for each repeat.
#pragma once

#include "base/arena.h"
#include "base/buf.h"

typedef struct {
    const char *key, *label;
    int decimals;
    const char *chart; // The title of the bar chart that it belongs to, or NULL.
} bench_meaning;

typedef CM_VEC(double) bench_samples;

typedef struct {
    bench_meaning meaning;
    const char *heading;
    bench_samples samples; // Ascending.
} bench_figure;

/** All zero is empty. */
typedef struct {
    const char *heading; // Of the figures that are added next. A literal.
    CM_VEC(bench_figure) all;
    cm_arena arena;
} bench_figures;

void bench_figures_deinit(bench_figures *figures);
/** Adds a sample to the figure with this key. It copies the key and the label. */
void bench_note(bench_figures *figures, bench_meaning meaning, double value);
/** Adds the cache hit rates between two readings of the metrics. */
void bench_note_hits(bench_figures *figures, cm_str before, cm_str after);
void bench_note_latencies(bench_figures *figures, bench_samples *milliseconds);

double bench_median(const bench_figure *figure);
/** The sum of the series that start with `prefix`. */
double bench_metric(cm_str metrics, const char *prefix);

void bench_write_table(const bench_figures *figures, cm_buf *out);
void bench_write_json(const bench_figures *figures, const char *mode, cm_buf *out);
void bench_write_svg(const bench_figures *figures, cm_buf *out);
