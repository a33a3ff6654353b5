// The batches between being read and being delivered. An offset is stored only when its own output
// and that of every message read before it is on the broker. Any thread may call.
#pragma once

#include "queue/kafka/output.h"

enum { CM_BATCH_MESSAGES = 64, CM_BATCH_BYTES = 2 << 20 };
enum { CM_INFLIGHT_MESSAGES = 8192, CM_INFLIGHT_BYTES = 32 << 20 };

typedef struct cm_inflight cm_inflight;

typedef struct cm_batch {
    size_t count, bytes;
    rd_kafka_message_t *messages[CM_BATCH_MESSAGES];
    uint64_t suspects; // A bit for each message. See cm_partitions_note.
    // The rest is the ledger's.
    cm_inflight *inflight;
    struct cm_batch *next;
    _Atomic size_t holds;
    cm_output *outputs, *last_output; // They wait for their transaction.
    size_t output_bytes;
    _Atomic uint64_t revoked; // A bit for each message that is no longer ours to commit.
    bool is_settled;
    _Atomic bool has_failed;
} cm_batch;

/** It holds the consumer's messages, so it must be destroyed first. With transactions it stores no
 *  offsets, and a settled batch stays until it is dropped. */
cm_inflight *cm_inflight_create(bool has_transactions);
void cm_inflight_destroy(cm_inflight *inflight);

/** Takes a batch from cm_alloc. */
void cm_inflight_add(cm_inflight *inflight, cm_batch *batch);
/** Waits for a batch to work on, which comes with one hold, or gives NULL. False once it is closed.
 */
bool cm_inflight_take(cm_inflight *inflight, int timeout_ms, cm_batch **batch);
void cm_inflight_close(cm_inflight *inflight);

/** A batch is settled when its last hold is released. After a release that was not `ok`, no
 *  further offset is stored. */
void cm_batch_hold(cm_batch *batch);
void cm_batch_release(cm_batch *batch, bool ok);

/** Each returns false if the time ran out first. */
bool cm_inflight_await_room(cm_inflight *inflight, int timeout_ms);
bool cm_inflight_await_empty(cm_inflight *inflight, int timeout_ms);
/** These partitions are no longer ours, so their open messages must not be committed. */
void cm_inflight_revoke(cm_inflight *inflight, const rd_kafka_topic_partition_list_t *partitions);
/** The offsets that may be committed, if they have moved since the last call or `even_unmoved`.
 *  The caller owns the list. */
rd_kafka_topic_partition_list_t *cm_inflight_offsets(cm_inflight *inflight, const char *topic,
                                                     bool even_unmoved);
bool cm_inflight_has_failed(cm_inflight *inflight);
size_t cm_inflight_open_messages(cm_inflight *inflight);

// The rest is for transactions.

/** Takes the output. The caller has a hold on the batch. */
void cm_batch_add_output(cm_batch *batch, cm_output *output);
bool cm_inflight_holds_outputs(cm_inflight *inflight);

typedef CM_VEC(cm_batch *) cm_batches;

/** Waits for the oldest batch to settle, and lists it with the settled ones that follow it. False
 *  once the ledger is closed. Only one thread may call these two. */
bool cm_inflight_await_settled(cm_inflight *inflight, cm_batches *settled);
void cm_inflight_drop(cm_inflight *inflight, const cm_batches *settled);
