// The process's counters, in Prometheus' terms. Any thread may call.
#pragma once

#include "base/buf.h"

typedef _Atomic uint64_t cm_counter;

/** Finds or makes a series, such as `name{label="value"}`. It lives as long as the process.
 *  `help` must be a literal. */
__attribute__((format(printf, 2, 3))) cm_counter *cm_metrics_counter(const char *help,
                                                                     const char *format, ...);

/** Appends every series in Prometheus' text format. */
void cm_metrics_render(cm_buf *out);
