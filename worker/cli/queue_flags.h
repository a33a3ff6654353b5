// The flags that choose a queue.
#pragma once

#include "intake/report_sink.h"
#include "process/stop.h"

/** Borrows all. Without --brokers it makes a sink that refuses everything. */
static inline cm_report_sink *cm_report_sink_from_flags(const cm_arguments *args, cm_store *store,
                                                        const cm_stop *stop, cm_error *err) {
    (void)stop;
    return cm_report_sink_create(args, store, err);
}
