// The crashes on the pending topic that still wait. Compaction is lazy, so the topic is read twice:
// first to learn each key's last record, and then for those records.
//
// The topic also holds an empty record for each rejected report that `reprocess` has published.
#pragma once

#include "queue/kafka/topic_reader.h"

typedef struct cm_pending cm_pending;

/** Borrows the name. */
cm_pending *cm_pending_create(const cm_arguments *args, const char *topic, cm_error *err);
void cm_pending_destroy(cm_pending *pending);
CM_DEFINE_DROP(cm_pending)

/** Learns what the topic holds up to its present end. */
bool cm_pending_catch_up(cm_pending *pending, cm_error *err);
/** Catches up, and passes on the waiting crashes that `sink` has not yet taken with success. It
 * ends early if the process is told to stop. */
bool cm_pending_sweep(cm_pending *pending, cm_message_sink *sink, void *context, cm_error *err);
/** Makes the next sweep pass on every waiting crash again. */
void cm_pending_start_over(cm_pending *pending);
/** Says that a record was replaced or removed, which a sweep may not see at once. */
void cm_pending_forget(cm_pending *pending, const rd_kafka_message_t *message);

extern const int32_t cm_recovery_partition;
/** Appends the key of the record which says that this message of the rejected topic is done. */
void cm_recovery_key(const rd_kafka_message_t *rejected, cm_buf *out);
bool cm_pending_is_recovered(cm_pending *pending, const rd_kafka_message_t *rejected);
/** Says that such a record was written, which catching up may not see at once. */
void cm_pending_note_recovered(cm_pending *pending, const rd_kafka_message_t *rejected);
