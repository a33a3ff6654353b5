// Exactly once: a thread that publishes the settled batches' outputs, in one transaction with their
// offsets. The broker refuses the offsets of a member that has lost its partitions.
#pragma once

#include "queue/kafka/consumer.h"

typedef struct cm_committer cm_committer;

/** Borrows all but `group`. */
cm_committer *cm_committer_start(const cm_arguments *args, const cm_topics *topics, cm_store *store,
                                 cm_consumer *consumer, const char *group);
/** Waits until the consumer's ledger is closed, and releases the committer. Accepts NULL. Fails if
 *  Kafka refused it for good; the process has then been told to stop. */
bool cm_committer_finish(cm_committer *committer, cm_error *err);
