// librdkafka clients, set up from our defaults and the user's -X properties.
#pragma once

#include <librdkafka/rdkafka.h>

#include "cli/arguments.h"

extern const cm_flag cm_flag_brokers, cm_flag_topic_prefix, cm_flag_partitions, cm_flag_property;
#define CM_KAFKA_FLAGS                                                                             \
    &cm_flag_brokers, &cm_flag_topic_prefix, &cm_flag_partitions, &cm_flag_property

typedef struct {
    const char *key, *value;
} cm_property;

/** `defaults` ends with a NULL key. Fails with CM_USAGE on a wrong property. */
rd_kafka_conf_t *cm_kafka_configure(const cm_arguments *args, rd_kafka_type_t type,
                                    const cm_property *defaults, cm_error *err);
/** For our own topics, whose every message must be read whatever the user chose for the input. */
void cm_kafka_read_from_start(rd_kafka_conf_t *conf);
/** Takes `conf`, which may be NULL after a failure that `err` holds. */
rd_kafka_t *cm_kafka_create(rd_kafka_conf_t *conf, rd_kafka_type_t type, cm_error *err);

/** A numeric property, which the user's -X may have changed. */
size_t cm_kafka_number(rd_kafka_t *client, const char *property);

static inline cm_str cm_kafka_key(const rd_kafka_message_t *message) {
    return (cm_str){message->key, message->key_len};
}

static inline cm_str cm_kafka_value(const rd_kafka_message_t *message) {
    return (cm_str){message->payload, message->len};
}

/** Before 2.2, librdkafka stops fetching for a whole second once its queue has filled, unless
 *  something wakes it. */
void cm_kafka_wake_fetchers(rd_kafka_t *consumer);

typedef struct {
    size_t largest_message;
    int patience_ms; // When it gives up on a message. 0 is never.
    void (*on_delivery)(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context);
    void *context;
    const char *transactional_id;
    bool is_prompt;     // It hardly waits for a batch to fill.
    int transaction_ms; // When the broker aborts an open transaction. 0 is librdkafka's default.
} cm_producer_plan;

/** An idempotent producer. */
rd_kafka_t *cm_kafka_create_producer(const cm_arguments *args, const cm_producer_plan *plan,
                                     cm_error *err);

typedef struct {
    const char *topic;
    cm_str key, value;
    rd_kafka_headers_t *headers; // May be NULL.
    const int32_t *partition;    // NULL leaves it to the key.
    void *errand;                // Comes back with the delivery report.
    bool outlasts_delivery;      // The value then needs no copy.
} cm_outgoing;

#define CM_SIGNATURE_HEADER "signature-id"
/** The time now, and the signature's id unless that is empty. */
rd_kafka_headers_t *cm_kafka_headers(const char *signature_id);

/** Copies the message and takes its headers. It waits while the producer's queue is full. */
rd_kafka_resp_err_t cm_kafka_produce(rd_kafka_t *producer, const cm_outgoing *message);
bool cm_kafka_is_too_large(rd_kafka_resp_err_t error);

/** Appends `project/id`. A slash in the project is escaped, so that two crashes never share a key.
 */
void cm_kafka_add_key(cm_str project, cm_str id, cm_buf *out);

/** Destroys a transactional producer, with whatever it has not delivered. */
void cm_kafka_abandon(rd_kafka_t *producer);
