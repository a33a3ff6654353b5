// Where `serve` makes reports safe: on the input topic, or else in the spool, which a thread drains
// once Kafka is back. Any thread may call.
#pragma once

#include "intake/parcel.h"

extern const cm_flag cm_flag_optional_brokers, cm_flag_spool, cm_flag_spool_size;
#define CM_DEPOT_FLAGS                                                                             \
    &cm_flag_optional_brokers, &cm_flag_topic_prefix, &cm_flag_partitions, &cm_flag_property,      \
        &cm_flag_spool, &cm_flag_spool_size

typedef struct cm_depot cm_depot;

/** Borrows both arguments. Without --brokers it makes a depot that refuses everything. */
cm_depot *cm_depot_create(const cm_arguments *args, cm_store *store, cm_error *err);
/** No other thread may still be calling. It tells the process to stop. */
void cm_depot_destroy(cm_depot *depot);

/** Returns true once every report is safe, which may take a few seconds, and else fails with
 *  CM_UNAVAILABLE. `is_safe` says which are. Each origin needs an id, and should have
 * `received_at`. */
bool cm_depot_keep_all(cm_depot *depot, const cm_parcel *parcels, size_t count, bool *is_safe,
                       cm_error *err);

/** Why no report can be made safe now, or NULL. */
const char *cm_depot_fault(cm_depot *depot);
void cm_depot_update_gauges(cm_depot *depot);
