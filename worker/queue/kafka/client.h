// librdkafka clients, set up from our defaults and the user's -X properties.
#pragma once

#include <librdkafka/rdkafka.h>

#include "queue/kafka/kafka.h"

/** Partitions, each with an offset. */
typedef rd_kafka_topic_partition_list_t cm_kafka_offsets;
static inline void cm_kafka_offsets_drop(cm_kafka_offsets **list) {
    if (*list)
        rd_kafka_topic_partition_list_destroy(*list);
}

/** The queue. Each side that is opened works with a copy of its own. */
typedef struct {
    cm_queue queue;
    cm_kafka_config config;
    char topics[CM_TOPIC_COUNT][256];
    const cm_stop *stop;
    // What cm_topics_prepare found:
    unsigned existing_topics; // A bit for each that was there or has been made.
    size_t largest_message;   // That every prepared topic takes.
} cm_kafka;

cm_kafka cm_kafka_of(const cm_queue *queue, const cm_stop *stop);

/** The first failure that one of an inbox's threads could not get past. */
typedef struct {
    cm_stop *stop;
    _Atomic bool is_set;
    cm_error cause; // Read it once the threads have ended.
} cm_fault;

/** Requests the stop. Any thread may call. */
void cm_fault_set(cm_fault *fault, const cm_error *cause);

typedef struct {
    const char *key, *value;
} cm_property;

/** `defaults` ends with a NULL key. Fails with CM_USAGE on a wrong property. */
rd_kafka_conf_t *cm_kafka_configure(const cm_kafka *kafka, rd_kafka_type_t type,
                                    const cm_property *defaults, cm_error *err);
/** Overrides what the user chose. A property that this version of librdkafka lacks is not set. */
void cm_kafka_set(rd_kafka_conf_t *conf, const cm_property *properties);
/** Whether the user's -X gives a consumer's property this value. */
bool cm_kafka_is_chosen(const cm_kafka *kafka, const char *key, const char *value);
/** Takes `conf`, which may be NULL after a failure that `err` holds. */
rd_kafka_t *cm_kafka_create(rd_kafka_conf_t *conf, rd_kafka_type_t type, cm_error *err);

/** A member of a group must have left it. Accepts NULL. */
void cm_kafka_destroy_consumer(rd_kafka_t *consumer);

/** A numeric property, which the user's -X may have changed. */
size_t cm_kafka_number(rd_kafka_t *client, const char *property);

static inline cm_str cm_kafka_key(const rd_kafka_message_t *message) {
    return (cm_str){message->key, message->key_len};
}

static inline cm_str cm_kafka_value(const rd_kafka_message_t *message) {
    return (cm_str){message->payload, message->len};
}

/** It borrows the message, which is its handle. */
cm_message cm_kafka_message(rd_kafka_message_t *message);
/** A null text if it has none. */
cm_str cm_kafka_header(const rd_kafka_message_t *message, const char *name);

/** CM_DENIED where a retry cannot help, and otherwise CM_UNAVAILABLE. */
cm_code cm_kafka_code_of(rd_kafka_resp_err_t error);

/** Before 2.2, librdkafka stops fetching for a whole second once its queue has filled, unless
 *  something wakes it. */
void cm_kafka_wake_fetchers(rd_kafka_t *consumer);

typedef struct {
    int timeout_ms; // When it gives up on a message. 0 is never.
    void (*on_delivery)(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context);
    void *context;
    const char *transactional_id;
    bool is_prompt;       // It hardly waits for a batch to fill.
    int transaction_ms;   // When the broker aborts an open transaction. 0 is librdkafka's default.
    size_t largest_batch; // Overrides the user's choice, unless it is 0.
} cm_producer_plan;

/** An idempotent producer. */
rd_kafka_t *cm_kafka_create_producer(const cm_kafka *kafka, const cm_producer_plan *plan,
                                     cm_error *err);

typedef struct {
    const char *topic;
    cm_str key, value;
    rd_kafka_headers_t *headers; // May be NULL.
    const int32_t *partition;    // NULL leaves it to the key.
    void *token;                 // Comes back with the delivery report.
    bool outlasts_delivery;      // The value then needs no copy.
} cm_outgoing;

/** Copies the message and takes its headers. It waits while the producer's queue is full. */
rd_kafka_resp_err_t cm_kafka_produce(rd_kafka_t *producer, const cm_outgoing *message);
bool cm_kafka_is_too_large(rd_kafka_resp_err_t error);
/** A broker refuses a whole batch that is too large. For a message that may have gone down with its
 *  batch in that way, this gives a smaller size of batch to try. Otherwise it gives 0. */
size_t cm_kafka_smaller_batch(rd_kafka_t *producer, const rd_kafka_message_t *report);

/** Destroys a transactional producer, after it has reported on what it has not delivered. */
void cm_kafka_abandon(rd_kafka_t *producer);
