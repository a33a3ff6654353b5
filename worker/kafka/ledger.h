// The batches between being read and being delivered. An offset is stored only when its own output
// and that of every message read before it is on the broker. Any thread may call.
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

enum { CM_BATCH_MESSAGES = 64, CM_BATCH_BYTES = 2 << 20 };

typedef struct cm_ledger cm_ledger;

typedef struct cm_batch {
    size_t count, bytes;
    rd_kafka_message_t *messages[CM_BATCH_MESSAGES];
    // The rest is the ledger's.
    cm_ledger *ledger;
    struct cm_batch *next;
    _Atomic size_t holds;
    bool is_settled, is_disowned;
    _Atomic bool has_failed;
} cm_batch;

/** It holds the consumer's messages, so it must be destroyed first. */
cm_ledger *cm_ledger_create(void);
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
/** The open batches' partitions are no longer ours, so their offsets must not be stored. */
void cm_ledger_disown(cm_ledger *ledger);
