// A member of a consumer group, whose thread reads one topic into batches.
#pragma once

#include "queue/kafka/inflight.h"
#include "queue/kafka/partitions.h"

typedef struct cm_consumer cm_consumer;

/** `topic` is the raw or the waiting one. Borrows all. For exactly once it needs a cm_committer. */
cm_consumer *cm_consumer_create(const cm_kafka *kafka, cm_topic topic, const cm_stamp *stamp,
                                cm_fault *fault, cm_error *err);
/** It reads until it is told to stop. Then it waits for the open batches, commits, leaves the
 * group, and closes its list of batches. */
void cm_consumer_start(cm_consumer *consumer);
/** Waits for that. Accepts NULL. */
void cm_consumer_destroy(cm_consumer *consumer);

// Any thread may call the rest.

cm_inflight *cm_consumer_inflight(cm_consumer *consumer);
cm_partitions *cm_consumer_partitions(cm_consumer *consumer);
rd_kafka_t *cm_consumer_client(cm_consumer *consumer);
const char *cm_consumer_topic(const cm_consumer *consumer);
const char *cm_consumer_group(const cm_consumer *consumer);
bool cm_consumer_is_in_group(const cm_consumer *consumer);
/** Since the last assignment or message. -1 while it has no assignment, has open batches, or has
 *  yet to hear from a partition. */
int64_t cm_consumer_idle_ms(cm_consumer *consumer);
