// One message that comes of an input: its result, or the report itself on its way to another topic.
// It borrows the input, which must outlive its delivery.
#pragma once

#include "base/metrics.h"
#include "queue/kafka/delivery_metrics.h"
#include "queue/kafka/stamp.h"

#define CM_RULES_HEADER "rules"
#define CM_USER_KEY_HEADER "user-key"
#define CM_USER_HEADER "user"
#define CM_FAILURE_HEADER "failure"

typedef struct cm_output {
    const rd_kafka_message_t *input;
    cm_destination to;
    const int32_t *partition; // NULL leaves it to the key.
    cm_str key, value;
    cm_stamp stamp; // Of the worker that first had the report.
    char signature_id[CM_SIGNATURE_ID_DIGITS + 1], user_hash[17], failure[48];
    cm_error *refusal;
    bool is_poison, is_reference;
    bool is_dropped; // Nothing of it fits, and the input has an outcome without it.
    cm_buf own_key, own_value;
    // The rest is for whoever holds it.
    struct cm_output *next;
    void *batch;
    size_t index;
} cm_output;

/** Gives one or two, and returns how many. They may take the outcome's result. */
size_t cm_outputs_of_outcome(const rd_kafka_message_t *input, const cm_outcome *outcome,
                             const cm_stamp *stamp, cm_output *outputs[2]);
/** For a report that brings a worker down, and must not be read. */
cm_output *cm_output_of_poison(const rd_kafka_message_t *input, const cm_error *cause,
                               const cm_stamp *stamp);
/** A record for the pending topic that holds no report. A null value deletes its key. */
cm_output *cm_output_of_record(const rd_kafka_message_t *input, const int32_t *partition,
                               cm_str key, cm_str value);
void cm_output_destroy(cm_output *output);

/** The message, with new headers. */
cm_outgoing cm_output_message(cm_output *output, const cm_topics *topics);
/** About what it takes in a batch, and no less. */
size_t cm_output_size(const cm_output *output);

/** Makes an output that is too large for its topic smaller, or drops it. A result becomes a
 *  rejection, and a report goes to the store. Fails with CM_UNAVAILABLE while the store does, and
 *  with CM_DENIED if there is nothing left to try. */
bool cm_output_shrink(cm_output *output, const cm_topics *topics, cm_store *store, cm_error *err);

/** Puts a message's report in the store, and appends a wrapper that refers to it. */
bool cm_refer_to_store(cm_store *store, cm_str message, cm_buf *reference, cm_error *err);

/** Makes the metric of reports that were not kept, so that a rise from zero shows. */
cm_counter *cm_outputs_not_kept(void);
