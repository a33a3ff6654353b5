// Making sure that the topics exist.
#pragma once

#include "queue/kafka/client.h"

#define CM_TOPIC_BIT(topic) (1U << (topic))

/** Creates those of the `wanted` topics that are absent, or else names one, and fills in what it
 *  finds out. It waits for Kafka for `timeout_ms`, or with 0 until it is told to stop. */
bool cm_topics_prepare(cm_kafka *kafka, unsigned wanted, int64_t timeout_ms, cm_error *err);
/** Afterwards, for a topic that crashes can do without. If it fails, it warns of what `otherwise`
 *  says. */
void cm_topics_try_to_create(cm_kafka *kafka, cm_topic topic, const char *otherwise);

static inline bool cm_topics_has(const cm_kafka *kafka, cm_topic topic) {
    return kafka->existing_topics & CM_TOPIC_BIT(topic);
}
