// A report on its way to the input topic, for `send` and `serve`.
#pragma once

#include "queue/kafka/producer.h"
#include "queue/kafka/topics.h"
#include "report/report.h"

/** It borrows its texts. */
typedef struct {
    cm_origin origin;
    cm_str body;
} cm_raw_report;

/** What the report leaves out comes from `defaults`. With no id or time in either, the id is made
 *  up and the time is now. Those live in the arena. */
bool cm_raw_report_init(cm_raw_report *raw_report, const cm_report *report,
                        const cm_origin *defaults, cm_arena *arena, cm_error *err);

typedef struct {
    cm_producer *producer;
    const char *topic;
    cm_store *store; // May be NULL.
} cm_raw_report_route;

/** Hands the wrapped report to the producer, or, if it is too large, puts it in the store and hands
 *  over a reference. After success, `errand` comes back with the delivery report. */
bool cm_raw_report_produce(const cm_raw_report *raw_report, const cm_raw_report_route *route,
                           void *token, cm_error *err);
