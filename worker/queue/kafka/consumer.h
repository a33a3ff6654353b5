// A member of a consumer group, which reads one topic into a ledger.
#pragma once

#include "queue/kafka/inflight.h"

extern const cm_flag cm_flag_exactly_once, cm_flag_group;
#define CM_DEFAULT_GROUP "crashmill"

typedef struct cm_consumer cm_consumer;

/** It joins the group only once it is run. An internal topic is always read from its start.
 *  With --exactly-once, its ledger needs a cm_committer. Borrows `group` and `stamp`. */
cm_consumer *cm_consumer_create(const cm_arguments *args, const char *group, const cm_stamp *stamp,
                                bool is_internal, cm_error *err);
/** Nothing may still hold one of its batches. */
void cm_consumer_destroy(cm_consumer *consumer);
CM_DEFINE_DROP(cm_consumer)

cm_inflight *cm_consumer_inflight(cm_consumer *consumer);
rd_kafka_t *cm_consumer_client(cm_consumer *consumer);

/** Reads until the process is told to stop. Then it waits for the open batches, commits, and leaves
 *  the group. */
bool cm_consumer_run(cm_consumer *consumer, const char *topic, cm_error *err);

/** Any thread may call the rest. This one is for offsets that a transaction commits. */
void cm_consumer_attach_notes(cm_consumer *consumer, rd_kafka_topic_partition_list_t *offsets);
bool cm_consumer_is_in_group(const cm_consumer *consumer);
/** Since the last assignment or message. -1 while it has no assignment, has open batches, or has
 * yet to hear from a partition. */
int64_t cm_consumer_idle_ms(cm_consumer *consumer);
/** How far it has read in each partition, and how many of those messages are still open. The caller
 *  owns the list. */
rd_kafka_topic_partition_list_t *cm_consumer_positions(cm_consumer *consumer, uint64_t *open);
