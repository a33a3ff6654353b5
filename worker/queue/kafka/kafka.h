// The queue on Apache Kafka. All use of librdkafka is in this folder.
//
// An inbox is a consumer, which reads into the list of batches in flight, and either a publisher
// or, for exactly once, a committer. An offset is committed only when the outputs of its message
// and of all before it are on the broker. The backlog and the results are read with no consumer
// group. Everyone who keeps offsets keeps a bookmark with them.
#pragma once

#include "queue/queue.h"

typedef struct {
    const char *brokers, *topic_prefix;
    const char *group;   // The workers'.
    cm_texts properties; // For librdkafka, each as KEY=VALUE.
    int partitions;      // Of each new topic.
    bool is_exactly_once;
    cm_store *store; // It takes what is too large for a topic. Only a submitter can do without.
} cm_kafka_config;

/** Copies the configuration, but borrows its texts and its store. It does not connect. */
cm_queue *cm_kafka_queue_create(const cm_kafka_config *config);
