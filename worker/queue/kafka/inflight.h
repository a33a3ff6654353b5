// The batches between being read and being delivered. An offset may be committed only when the
// outputs of its message, and of every message read before it, are on the broker. Any thread may
// call.
#pragma once

#include "queue/kafka/client.h"
#include "queue/message.h"

enum { CM_BATCH_BYTES = 2 << 20, CM_INFLIGHT_MESSAGES = 8192, CM_INFLIGHT_BYTES = 32 << 20 };

typedef struct cm_inflight cm_inflight;

/** Every cm_batch of this queue is the start of one of these. */
typedef struct cm_open_batch {
    cm_batch batch;
    size_t bytes;
    // The rest is set here.
    cm_inflight *inflight;
    struct cm_open_batch *next;
    _Atomic size_t holds;
    cm_output *outputs, *last_output; // They wait for their transaction.
    size_t output_bytes;
    bool is_settled;
    _Atomic bool has_failed;
} cm_open_batch;

/** It holds the consumer's messages, so it must be destroyed first. With transactions it keeps no
 *  offsets, and a settled batch stays until it is dropped. */
cm_inflight *cm_inflight_create(bool has_transactions);
void cm_inflight_destroy(cm_inflight *inflight);

/** Takes a batch from cm_alloc. */
void cm_inflight_add(cm_inflight *inflight, cm_open_batch *open);
/** Waits for a batch, which comes with one hold, or gives NULL. False once it is closed. */
bool cm_inflight_take(cm_inflight *inflight, int timeout_ms, cm_batch **batch);
void cm_inflight_close(cm_inflight *inflight);

/** A batch is settled when its last hold is released. After a release that was not `ok`, no offset
 *  from that batch on is ever committed. */
void cm_batch_hold(cm_batch *batch);
void cm_batch_release(cm_batch *batch, bool ok);

/** Each returns false if the time ran out first. */
bool cm_inflight_await_room(cm_inflight *inflight, int timeout_ms);
bool cm_inflight_await_empty(cm_inflight *inflight, int timeout_ms);
/** These partitions are no longer ours, so nothing that was read from them may be committed. */
void cm_inflight_revoke(cm_inflight *inflight, const cm_kafka_offsets *partitions);
/** The offsets that may be committed, if they have moved since the last call or `even_unmoved`.
 *  The caller owns the list. */
cm_kafka_offsets *cm_inflight_offsets(cm_inflight *inflight, const char *topic, bool even_unmoved);
bool cm_inflight_has_failed(cm_inflight *inflight);
size_t cm_inflight_open_messages(cm_inflight *inflight);

// The rest is for transactions.

/** Takes the output. The caller has a hold on the batch. */
void cm_batch_add_output(cm_batch *batch, cm_output *output);
bool cm_inflight_holds_outputs(cm_inflight *inflight);

typedef CM_VEC(cm_open_batch *) cm_open_batches;

/** Waits for the oldest batch to settle, and lists it with the settled ones that follow it. From a
 *  failed one on, all their messages are revoked. False once it is closed. Only one thread may call
 *  these two. */
bool cm_inflight_await_settled(cm_inflight *inflight, cm_open_batches *settled);
void cm_inflight_drop(cm_inflight *inflight, const cm_open_batches *settled);
