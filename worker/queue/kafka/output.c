#include "queue/kafka/output.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "report/report.h"
#include "report/wrapper.h"

enum { RECORD_OVERHEAD = 64, RESULT_HEADERS_BYTES = 64, REPORT_HEADERS_BYTES = 256 };

static void add_header(rd_kafka_headers_t *headers, const char *name, const char *value) {
    if (*value)
        rd_kafka_header_add(headers, name, -1, value, -1);
}

static void add_rejection_headers(rd_kafka_headers_t *headers, const cm_output *output) {
    const cm_message *input = output->input;
    CM_SCOPED(cm_buf) text = {0};
    add_header(headers, "error-code", cm_output_refusal_code(output));
    cm_text_add_printable(&text, cm_str_of(output->refusal->text));
    add_header(headers, "error-message", cm_buf_cstr(&text));
    text.size = 0;
    cm_buf_printf(&text, "%s/%d/%" PRId64, input->topic, input->partition, input->offset);
    add_header(headers, "source", cm_buf_cstr(&text));
}

static bool is_for_reprocess(const cm_output *output) {
    return output->topic == CM_TOPIC_PENDING || output->topic == CM_TOPIC_REJECTED;
}

cm_outgoing cm_output_message(cm_output *output, const cm_kafka *kafka) {
    const cm_labels *labels = &output->labels;
    char now[24];
    snprintf(now, sizeof now, "%" PRId64, cm_clock_wall_us() / 1000);
    rd_kafka_headers_t *headers = rd_kafka_headers_new(4);
    add_header(headers, "processed-at-ms", now);
    add_header(headers, "signature-id", labels->signature_id);
    if (output->refusal)
        add_rejection_headers(headers, output);
    if (is_for_reprocess(output)) {
        add_header(headers, "rules", labels->stamp.rules);
        add_header(headers, "user-key", labels->stamp.user_key);
        add_header(headers, "user", labels->user_hash);
        add_header(headers, "failure", labels->failure);
        add_header(headers, "images", cm_buf_cstr(&output->images));
    }
    return (cm_outgoing){kafka->topics[output->topic],
                         output->key,
                         output->value,
                         headers,
                         output->partition,
                         .token = output,
                         .outlasts_delivery = true};
}

static void copy_header(const rd_kafka_message_t *record, const char *name, char *to, size_t size) {
    cm_str value = cm_kafka_header(record, name);
    snprintf(to, size, "%.*s", CM_STR_ARG(value));
}

cm_labels cm_labels_of_record(const rd_kafka_message_t *record) {
    cm_labels labels = {.stamp = cm_stamp_of_words(cm_kafka_header(record, "rules"),
                                                   cm_kafka_header(record, "user-key"))};
    copy_header(record, "user", labels.user_hash, sizeof labels.user_hash);
    copy_header(record, "signature-id", labels.signature_id, sizeof labels.signature_id);
    copy_header(record, "failure", labels.failure, sizeof labels.failure);
    return labels;
}

cm_str cm_images_of_record(const rd_kafka_message_t *record) {
    return cm_kafka_header(record, "images");
}

size_t cm_output_size(const cm_output *output) {
    size_t headers = is_for_reprocess(output) ? REPORT_HEADERS_BYTES : RESULT_HEADERS_BYTES;
    if (output->refusal)
        headers += strlen(output->refusal->text) + strlen(output->input->topic);
    return RECORD_OVERHEAD + headers + output->images.size + output->key.size + output->value.size;
}

bool cm_refer_to_store(cm_store *store, const cm_raw_report *report, cm_buf *reference,
                       cm_error *err) {
    cm_store_key ref;
    if (!cm_store_put_report(store, report->body, &ref, err))
        return false;
    cm_wrapper_write(&report->origin, cm_str_of(ref.text), reference);
    return true;
}

// The wrapper's own fields stay in the message, and only the report goes to the store.
static bool refer_to_input(const cm_output *output, cm_store *store, cm_buf *reference,
                           cm_error *err) {
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    cm_wrapper wrapper = {0};
    cm_str body = output->input->value;
    if (!output->is_poison && cm_report_unpack(&body, &arena, err) && cm_wrapper_probe(body))
        (void)cm_wrapper_take(json, &body, &arena, &wrapper, err);
    if (wrapper.ref.size) {
        cm_wrapper_write(&wrapper.origin, wrapper.ref, reference);
        return true;
    }
    const cm_raw_report report = {wrapper.origin, wrapper.is_present ? body : output->input->value,
                                  .topic = CM_TOPIC_RAW};
    return cm_refer_to_store(store, &report, reference, err);
}

cm_counter *cm_outputs_not_kept(void) {
    return cm_metrics_counter("Reports too large for a topic that the store did not take either.",
                              "crashmill_reports_not_kept_total");
}

static bool replace_with_reference(cm_output *output, const cm_kafka *kafka, cm_error *err) {
    const char *topic = kafka->topics[output->topic];
    const cm_message *input = output->input;
    cm_buf_deinit(&output->own_value);
    bool is_stored = refer_to_input(output, kafka->config.store, &output->own_value, err);
    // A report on its way to the waiting topic has no other outcome, so it cannot be let go.
    if (!is_stored && (err->code != CM_DENIED || output->topic == CM_TOPIC_WAITING))
        return cm_fail_in(err, "a report is too large for %s, and the store does not take it",
                          topic);
    if (!is_stored) {
        ++*cm_outputs_not_kept();
        cm_log(CM_LOG_ERROR,
               "%s/%d/%" PRId64 " is too large for %s, and the store did not take it: %s",
               input->topic, input->partition, input->offset, topic, err->text);
    }
    output->is_reference = true;
    output->is_dropped = !is_stored && output->topic == CM_TOPIC_PENDING;
    output->value = cm_buf_str(&output->own_value);
    output->images.size = 0;
    if (output->topic == CM_TOPIC_REJECTED)
        output->key = cm_str_head(output->key, CM_MAX_NAME_BYTES);
    return true;
}

bool cm_output_shrink(cm_output *output, const cm_kafka *kafka, cm_error *err) {
    const char *topic = kafka->topics[output->topic];
    if (output->is_reference)
        return cm_fail(err, CM_DENIED,
                       "cannot write to %s: even a reference is too large; raise its "
                       "max.message.bytes",
                       topic);
    if (is_for_reprocess(output) || output->topic == CM_TOPIC_WAITING)
        return replace_with_reference(output, kafka, err);
    cm_error cause;
    cm_error_set(&cause, CM_TOO_LARGE, "the result is too large for %s; lower --max-result-bytes",
                 topic);
    cm_output_reject(output, &cause);
    return true;
}
