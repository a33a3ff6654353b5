// Outputs as Kafka messages: their headers, and what becomes of those that are too large.
#pragma once

#include "base/metrics.h"
#include "queue/kafka/client.h"
#include "queue/routing.h"

/** The message, with new headers. Its token is the output. */
cm_outgoing cm_output_message(cm_output *output, const cm_kafka *kafka);
/** About what it takes in a batch, and no less. */
size_t cm_output_size(const cm_output *output);

/** What cm_output_message put in the headers of a pending or rejected report. */
cm_labels cm_labels_of_record(const rd_kafka_message_t *record);
cm_str cm_images_of_record(const rd_kafka_message_t *record);

/** Makes an output that is too large for its topic smaller, or drops it. A result becomes a
 *  rejection, and a report goes to the store. Fails with CM_UNAVAILABLE while the store does, and
 *  with CM_DENIED if there is nothing left to try. */
bool cm_output_shrink(cm_output *output, const cm_kafka *kafka, cm_error *err);
/** Puts a report in the store, and appends a wrapper that refers to it. */
bool cm_refer_to_store(cm_store *store, const cm_raw_report *report, cm_buf *reference,
                       cm_error *err);

/** Makes the metric of reports that were not kept, so that a rise from zero shows. */
cm_counter *cm_outputs_not_kept(void);
