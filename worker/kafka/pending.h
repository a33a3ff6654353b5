// The crashes on the pending topic that still wait. Compaction is lazy, so the topic is read twice:
// first to learn each key's last record, and then for those records.
#pragma once

#include "kafka/topics.h"

enum { CM_PENDING_BATCH = 64 };

typedef struct cm_pending cm_pending;

/** Borrows the name. */
cm_pending *cm_pending_create(const cm_arguments *args, const char *topic, cm_error *err);
void cm_pending_destroy(cm_pending *pending);
CM_DEFINE_DROP(cm_pending)

/** `reports` are the messages' values. */
typedef bool (*cm_pending_sink)(rd_kafka_message_t *const *messages, const cm_str *reports,
                                size_t count, void *context, cm_error *err);

/** Passes on the waiting crashes up to the topic's present end: all of them, or with `only_new`
 *  those that came since the last sweep. It ends early if the process is told to stop. */
bool cm_pending_sweep(cm_pending *pending, bool only_new, cm_pending_sink sink, void *context,
                      cm_error *err);
/** Says that a record was replaced or removed, which a sweep may not see at once. */
void cm_pending_forget(cm_pending *pending, const rd_kafka_message_t *message);
