// Where `serve` makes reports safe: on the input topic, or else in the spool, which a thread drains
// once Kafka is back. Any thread may call.
#pragma once

#include "intake/raw_report.h"

extern const cm_flag cm_flag_optional_brokers, cm_flag_spool, cm_flag_spool_size;
#define CM_REPORT_SINK_FLAGS                                                                       \
    &cm_flag_optional_brokers, &cm_flag_topic_prefix, &cm_flag_partitions, &cm_flag_property,      \
        &cm_flag_spool, &cm_flag_spool_size

typedef struct cm_report_sink cm_report_sink;

/** Borrows both arguments. Without --brokers it makes a depot that refuses everything. */
cm_report_sink *cm_report_sink_create(const cm_arguments *args, cm_store *store, cm_error *err);
/** No other thread may still be calling. It tells the process to stop. */
void cm_report_sink_destroy(cm_report_sink *sink);

/** Returns true once every report is safe, which may take a few seconds, and else fails with
 *  CM_UNAVAILABLE. `is_safe` says which are. Each origin needs an id, and should have
 * `received_at`. */
bool cm_report_sink_keep_all(cm_report_sink *sink, const cm_raw_report *raw_reports, size_t count,
                             bool *is_safe, cm_error *err);

/** Why no report can be made safe now, or NULL. */
const char *cm_report_sink_fault(cm_report_sink *sink);
void cm_report_sink_update_gauges(cm_report_sink *sink);
