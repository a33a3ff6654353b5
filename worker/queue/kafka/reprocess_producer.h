// New results for pending and rejected reports. Each goes out in one transaction with the record
// which says that it did, so it is published once whatever fails.
#pragma once

#include "queue/kafka/pending.h"
#include "queue/kafka/transactor.h"

typedef struct cm_reprocess_producer cm_reprocess_producer;

/** Borrows all but `group`. All runs for one group and topic share a transactional id, so only the
 *  one that connected last can write. */
cm_reprocess_producer *cm_reprocess_producer_create(const cm_arguments *args,
                                                    const cm_topics *topics, cm_store *store,
                                                    cm_pending *pending, const char *group);
void cm_reprocess_producer_destroy(cm_reprocess_producer *corrections);

/** Call it before each reading of the pending topic. */
bool cm_reprocess_producer_connect(cm_reprocess_producer *corrections, cm_error *err);

/** `message` is from the pending or the rejected topic, and must last until the commit. `stamp`
 *  names the key of the result's user. Returns false if the result does not fit its topic. */
bool cm_reprocess_producer_add(cm_reprocess_producer *corrections,
                               const rd_kafka_message_t *message, const cm_outcome *outcome,
                               const cm_stamp *stamp);
/** Publishes all that was added, or none of it. */
bool cm_reprocess_producer_commit(cm_reprocess_producer *corrections, cm_error *err);
