// The metrics of what a worker has published. Any thread may call, after cm_delivery_metrics_init.
#pragma once

#include "model/verdict.h"
#include "queue/kafka/topics.h"

/** Where a message went, and why. */
typedef struct {
    cm_topic topic;
    cm_failure failure;
    const char *refusal; // The code of a rejection. A literal.
} cm_destination;

/** The code of a report that brings a worker down. */
#define CM_POISON "poison"

/** Makes every series, so that a rise from zero shows. */
void cm_delivery_metrics_init(void);
/** Call it once the broker has the message that came of `input`. */
void cm_delivery_metrics_count(const cm_destination *destination, const rd_kafka_message_t *input);
