// The process's measurements, in Prometheus' terms. Any thread may call.
#pragma once

#include "base/buf.h"

typedef _Atomic uint64_t cm_counter;
typedef _Atomic uint64_t cm_gauge;
typedef struct cm_histogram cm_histogram;

/** Each finds or makes a series, such as `name{label="value"}`. It lives as long as the process.
 *  `help` must be a literal. */
__attribute__((format(printf, 2, 3))) cm_counter *cm_metrics_counter(const char *help,
                                                                     const char *format, ...);
__attribute__((format(printf, 2, 3))) cm_gauge *cm_metrics_gauge(const char *help,
                                                                 const char *format, ...);
/** Of durations, shown in seconds. It takes no labels. */
cm_histogram *cm_metrics_histogram(const char *help, const char *name);
void cm_histogram_add(cm_histogram *histogram, int64_t milliseconds);

/** Appends every series in Prometheus' text format. */
void cm_metrics_render(cm_buf *out);
