// A producer for the input topic that outlasts Kafka's outages. Any thread may call.
#pragma once

#include "intake/parcel.h"

typedef struct cm_courier cm_courier;

/** It connects in the background, so only wrong settings fail here. Borrows its arguments. */
cm_courier *cm_courier_create(const cm_arguments *args, const cm_topics *topics, cm_store *store,
                              cm_error *err);
/** The process must have been told to stop. */
void cm_courier_destroy(cm_courier *courier);

bool cm_courier_is_connected(const cm_courier *courier);
/** Whether it is connected, and the last report did not fail. */
bool cm_courier_takes_reports(const cm_courier *courier);

/** Says for each parcel whether Kafka has acknowledged it. It waits a few seconds at most, and not
 *  at all during a known outage. A parcel that was given up on may still arrive. */
void cm_courier_deliver(cm_courier *courier, const cm_parcel *parcels, size_t count,
                        bool *delivered);
