// Takes results from a feed and reads them on a thread of its own, which leaves the database's
// thread only the counting.
#pragma once

#include "groups/ingest/result_consumer.h"
#include "groups/ingest/result_summary.h"

typedef struct {
    rd_kafka_message_t *message;
    int64_t seen_at;
    bool is_result; // Otherwise it has been warned of, and there is no entry.
    cm_result_summary entry;
} cm_arrival;

typedef struct {
    CM_VEC(cm_arrival) arrivals;
    int64_t begun_at_ms;            // A lot may wait long before it is taken.
    bool is_drained, has_caught_up; // What the feed said after them.
    cm_feed_origin origin;
    cm_error fault; // Nothing follows a fault.
    cm_arena arena;
} cm_arrivals;

typedef struct cm_read_ahead cm_read_ahead;

/** Borrows the feed. */
cm_read_ahead *cm_read_ahead_create(cm_feed *feed);
void cm_read_ahead_destroy(cm_read_ahead *reader);
CM_DEFINE_DROP(cm_read_ahead)

/** Waits a moment, so there may be none. They are valid until the next call. */
const cm_arrivals *cm_read_ahead_next(cm_read_ahead *reader);
