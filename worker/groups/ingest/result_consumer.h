// Takes results from a queue and reads them on a thread of its own, which leaves the database's
// thread only the counting.
#pragma once

#include "groups/ingest/result_summary.h"
#include "queue/queue.h"
#include "queue/sessions.h"

typedef struct {
    cm_str result;
    cm_result_summary summary;
} cm_read_result;

typedef struct {
    cm_sessions sessions;
    int64_t seen_at;
} cm_read_sessions;

typedef struct {
    CM_VEC(cm_read_sessions) sessions;
    CM_VEC(cm_read_result) results; // A message that is no result has been warned of instead.
    cm_messages messages;
    int64_t begun_at_ms; // A batch may wait long before it is taken.
    // What the queue said after them:
    cm_result_cursor cursors[CM_RESULT_TOPICS];
    bool is_drained, has_caught_up;
    cm_error fault; // Nothing follows a fault.
    cm_arena arena;
} cm_result_batch;

typedef struct cm_result_consumer cm_result_consumer;

/** Borrows `results`, which only its thread uses from now on. */
cm_result_consumer *cm_result_consumer_create(cm_results *results);
void cm_result_consumer_destroy(cm_result_consumer *consumer);
CM_DEFINE_DROP(cm_result_consumer)

/** Waits a moment, so the batch may be empty. It is valid until the next call. */
const cm_result_batch *cm_result_consumer_next(cm_result_consumer *consumer);
