// A producer for the input topic that outlasts Kafka's outages. Any thread may call.
#pragma once

#include "intake/raw_report.h"

typedef struct cm_raw_producer cm_raw_producer;

/** It connects in the background, so only wrong settings fail here. Borrows its arguments. */
cm_raw_producer *cm_raw_producer_create(const cm_arguments *args, const cm_topics *topics,
                                        cm_store *store, cm_error *err);
/** The process must have been told to stop. */
void cm_raw_producer_destroy(cm_raw_producer *producer);

bool cm_raw_producer_is_connected(const cm_raw_producer *producer);
/** Whether it is connected, and the last report did not fail. */
bool cm_raw_producer_takes_reports(const cm_raw_producer *producer);

/** Says for each parcel whether Kafka has acknowledged it. It waits a few seconds at most, and not
 *  at all during a known outage. A parcel that was given up on may still arrive. */
void cm_raw_producer_deliver(cm_raw_producer *producer, const cm_raw_report *raw_reports,
                             size_t count, bool *delivered);
