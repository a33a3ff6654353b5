#include <stdio.h>

#include "queue/kafka/sides.h"

static void destroy(cm_queue *queue) {
    free((void *)((cm_kafka *)queue)->config.properties.items);
    free(queue);
}

cm_queue *cm_kafka_queue_create(const cm_kafka_config *config) {
    static const char *const endings[] = {"raw",     "grouped", "unsymbolicated", "rejected",
                                          "pending", "waiting", "profiles",       "sessions"};
    cm_kafka *kafka = cm_alloc(1, sizeof *kafka);
    kafka->queue = (cm_queue){cm_kafka_open_submitter,
                              cm_kafka_open_inbox,
                              cm_kafka_open_backlog,
                              cm_kafka_open_results,
                              destroy,
                              config->brokers,
                              kafka->topics[CM_TOPIC_RAW]};
    kafka->config = *config;
    kafka->config.properties = (cm_texts){0};
    for (size_t i = 0; i < config->properties.count; i++)
        CM_VEC_PUSH(&kafka->config.properties, config->properties.items[i]);
    for (cm_topic topic = 0; topic < CM_TOPIC_COUNT; topic++)
        snprintf(kafka->topics[topic], sizeof kafka->topics[topic], "%s.%s", config->topic_prefix,
                 endings[topic]);
    return &kafka->queue;
}
