// librdkafka clients, set up from our defaults and the user's -X properties.
#pragma once

#include <librdkafka/rdkafka.h>

#include "cli/arguments.h"

extern const cm_flag cm_flag_brokers, cm_flag_topic_prefix, cm_flag_partitions, cm_flag_property;
#define CM_KAFKA_FLAGS &cm_flag_brokers, &cm_flag_topic_prefix, &cm_flag_partitions, &cm_flag_property

typedef struct {
    const char *key, *value;
} cm_property;

/** `defaults` ends with a NULL key. Fails with CM_USAGE on a wrong property. */
rd_kafka_conf_t *cm_kafka_configure(const cm_arguments *args, rd_kafka_type_t type,
                                    const cm_property *defaults, cm_error *err);
/** Takes `conf`, which may be NULL after a failure that `err` holds. */
rd_kafka_t *cm_kafka_create(rd_kafka_conf_t *conf, rd_kafka_type_t type, cm_error *err);

typedef void (*cm_delivery_callback)(rd_kafka_t *, const rd_kafka_message_t *, void *context);

/** An idempotent producer that gives up on a message after `patience_ms`, or with 0 never. */
rd_kafka_t *cm_kafka_create_producer(const cm_arguments *args, size_t largest_message, int patience_ms,
                                     cm_delivery_callback on_delivery, void *context, cm_error *err);
/** Copies the message, and waits while the producer's queue is full. Takes `headers`, or NULL. */
rd_kafka_resp_err_t cm_kafka_produce(rd_kafka_t *producer, const char *topic, cm_str key, cm_str value,
                                     rd_kafka_headers_t *headers, void *errand);
bool cm_kafka_is_too_large(rd_kafka_resp_err_t error);

/** Appends `project/id`. A slash in the project is escaped, so that two crashes never share a key. */
void cm_kafka_add_key(cm_str project, cm_str id, cm_buf *out);
