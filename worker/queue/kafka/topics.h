// The topics' names, and making sure that they exist.
#pragma once

#include "queue/kafka/client.h"

typedef enum {
    CM_TOPIC_RAW,
    CM_TOPIC_GROUPED,
    CM_TOPIC_UNSYMBOLICATED,
    CM_TOPIC_REJECTED,
    CM_TOPIC_PENDING,
    CM_TOPIC_WAITING,
    CM_TOPIC_PROFILES,
    CM_TOPIC_COUNT,
} cm_topic;

#define CM_TOPIC_BIT(topic) (1U << (topic))

typedef struct {
    char names[CM_TOPIC_COUNT][256];
    int partitions;         // For each new topic.
    unsigned existing;      // The bits of those that were there already.
    size_t largest_message; // That every prepared topic takes.
} cm_topics;

bool cm_topics_from_flags(const cm_arguments *args, cm_topics *topics, cm_error *err);

/** Creates those of the `wanted` topics that are absent, or else names one. It waits for Kafka for
 *  `patience_ms`, or with 0 until the process is told to stop. */
bool cm_topics_prepare(const cm_arguments *args, cm_topics *topics, unsigned wanted,
                       int64_t timeout_ms, cm_error *err);
