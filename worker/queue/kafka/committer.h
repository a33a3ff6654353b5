// Exactly once: a thread that publishes the settled batches' outputs, in one transaction with their
// offsets. The broker refuses the offsets of a member that has lost its partitions.
#pragma once

#include "queue/kafka/consumer.h"

typedef struct cm_committer cm_committer;

/** Borrows all. */
cm_committer *cm_committer_create(const cm_kafka *kafka, cm_consumer *consumer, cm_fault *fault);
/** Waits until the consumer has ended. Accepts NULL. */
void cm_committer_destroy(cm_committer *committer);
