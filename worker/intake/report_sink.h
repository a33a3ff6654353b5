// Where `serve` makes reports safe: in the queue, or else in the spool, which a thread drains once
// the queue is back. Any thread may call.
#pragma once

#include "intake/raw_report.h"
#include "queue/queue.h"

typedef struct {
    cm_queue *queue;            // The sink takes it. With NULL it refuses everything.
    const char *spool;          // NULL chooses a folder.
    const char *store_location; // The spool may not lie there.
    uint64_t spool_mib;
    bool is_local; // The queue is on this machine's disk itself, so there is no spool.
} cm_report_sink_config;

typedef struct cm_report_sink cm_report_sink;

cm_report_sink *cm_report_sink_create(const cm_report_sink_config *config, const cm_stop *stop,
                                      cm_error *err);
/** No other thread may still be calling. */
void cm_report_sink_destroy(cm_report_sink *sink);

/** Returns true once every report is safe, which may take a few seconds, and else fails with
 *  CM_UNAVAILABLE. `is_safe` says which are. Each origin needs an id, and should have
 * `received_at`. */
bool cm_report_sink_keep_all(cm_report_sink *sink, const cm_raw_report *reports, size_t count,
                             bool *is_safe, cm_error *err);

/** Why no report can be made safe now, or NULL. */
const char *cm_report_sink_fault(cm_report_sink *sink);
void cm_report_sink_update_gauges(cm_report_sink *sink);
