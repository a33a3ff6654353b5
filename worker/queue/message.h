// What goes into a queue and what comes out of it.
#pragma once

#include "queue/stamp.h"

/** The places in a queue. In Kafka each is a topic. */
typedef enum {
    CM_TOPIC_RAW,
    CM_TOPIC_GROUPED,
    CM_TOPIC_UNSYMBOLICATED,
    CM_TOPIC_REJECTED,
    CM_TOPIC_PENDING,
    CM_TOPIC_WAITING,
    CM_TOPIC_PROFILES,
    CM_TOPIC_SESSIONS,
    CM_TOPIC_COUNT,
} cm_topic;

/** A report on its way in. It borrows its texts. The origin needs an id. */
typedef struct {
    cm_origin origin;
    cm_str body;
    cm_topic topic;       // The raw one, unless the body is a message of queue/sessions.h.
    bool came_with_crash; // Such sessions may take the room that is kept for crashes.
} cm_raw_report;

/** A report or a result that was read from a queue, which owns its bytes. */
typedef struct {
    cm_str key, value;
    int64_t time_ms; // When it was written, or 0.
    // Where it lies.
    const char *topic;
    int32_t partition;
    int64_t offset;
    cm_str packed;       // The value as db/packed.h stores it, if the queue has that.
    bool is_from_worker; // Of a result, whose form can then be relied on.
    void *handle;        // The queue's own.
} cm_message;

enum { CM_BATCH_MESSAGES = 64 };

/** Reports that a worker has taken. In the masks, each has the bit of its index. */
typedef struct {
    size_t count;
    cm_message messages[CM_BATCH_MESSAGES];
    uint64_t suspects;        // A worker may have had these in hand when it died.
    _Atomic uint64_t revoked; // These have gone to another worker, and need no outcome.
} cm_batch;

/** What a worker notes on a pending or rejected report, for `reprocess`. What was not noted is
 *  empty. */
typedef struct {
    cm_stamp stamp;
    char user_hash[17];
    // What was last published: a provisional signature, or a failure as queue/progress.h puts it.
    char signature_id[CM_SIGNATURE_ID_DIGITS + 1], failure[48];
} cm_labels;

/** One message that comes of an input: its result, or the report itself on its way to another
 *  topic. It borrows the input, which must outlive its delivery. */
typedef struct cm_output {
    const cm_message *input;
    cm_topic topic;
    cm_str key, value;
    cm_labels labels;
    cm_buf images;      // Of a pending report: the ids that it waits for, parted by spaces.
    cm_failure failure; // Of a result.
    cm_error *refusal;  // Of a rejection.
    bool is_poison;     // The report brings down whatever reads it.
    cm_buf own_key, own_value;
    // The rest is the queue's.
    struct cm_output *next;
    cm_batch *batch;
    const int32_t *partition; // NULL leaves it to the key.
    bool is_reference;        // It cannot be made any smaller.
    bool is_dropped;          // Nothing of it fits, and the input has an outcome without it.
} cm_output;

typedef CM_VEC(cm_output *) cm_outputs;
