// The batches between being read and being delivered. An offset is stored only when its own output
// and that of every message read before it is on the broker. Any thread may call.
#pragma once

#include "kafka/output.h"

enum { CM_BATCH_MESSAGES = 64, CM_BATCH_BYTES = 2 << 20 };
enum { CM_LEDGER_MESSAGES = 8192, CM_LEDGER_BYTES = 32 << 20 };

typedef struct cm_ledger cm_ledger;

typedef struct cm_batch {
    size_t count, bytes;
    rd_kafka_message_t *messages[CM_BATCH_MESSAGES];
    uint64_t suspects; // A bit for each message. See cm_partitions_note.
    // The rest is the ledger's.
    cm_ledger *ledger;
    struct cm_batch *next;
    _Atomic size_t holds;
    cm_output *outputs, *last_output; // They wait for their transaction.
    size_t output_bytes;
    _Atomic uint64_t disowned; // A bit for each message that is no longer ours to commit.
    bool is_settled;
    _Atomic bool has_failed;
} cm_batch;

/** It holds the consumer's messages, so it must be destroyed first. With transactions it stores no
 *  offsets, and a settled batch stays until it is dropped. */
cm_ledger *cm_ledger_create(bool has_transactions);
void cm_ledger_destroy(cm_ledger *ledger);

/** Takes a batch from cm_alloc. */
void cm_ledger_add(cm_ledger *ledger, cm_batch *batch);
/** Waits for a batch to work on, which comes with one hold, or gives NULL. False once it is closed.
 */
bool cm_ledger_take(cm_ledger *ledger, int timeout_ms, cm_batch **batch);
void cm_ledger_close(cm_ledger *ledger);

/** A batch is settled when its last hold is released. After a release that was not `ok`, no
 *  further offset is stored. */
void cm_batch_hold(cm_batch *batch);
void cm_batch_release(cm_batch *batch, bool ok);

/** Each returns false if the time ran out first. */
bool cm_ledger_await_room(cm_ledger *ledger, int timeout_ms);
bool cm_ledger_await_empty(cm_ledger *ledger, int timeout_ms);
/** These partitions are no longer ours, so their open messages must not be committed. */
void cm_ledger_disown(cm_ledger *ledger, const rd_kafka_topic_partition_list_t *partitions);
/** The offsets that may be committed, if they have moved since the last call or `even_unmoved`.
 *  The caller owns the list. */
rd_kafka_topic_partition_list_t *cm_ledger_offsets(cm_ledger *ledger, const char *topic,
                                                   bool even_unmoved);
bool cm_ledger_has_failed(cm_ledger *ledger);
size_t cm_ledger_open_messages(cm_ledger *ledger);

// The rest is for transactions.

/** Takes the output. The caller has a hold on the batch. */
void cm_batch_add_output(cm_batch *batch, cm_output *output);
bool cm_ledger_holds_outputs(cm_ledger *ledger);

typedef CM_VEC(cm_batch *) cm_batches;

/** Waits for the oldest batch to settle, and lists it with the settled ones that follow it. False
 *  once the ledger is closed. Only one thread may call these two. */
bool cm_ledger_await_settled(cm_ledger *ledger, cm_batches *settled);
void cm_ledger_drop(cm_ledger *ledger, const cm_batches *settled);
