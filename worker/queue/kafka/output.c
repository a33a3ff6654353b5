#include "queue/kafka/output.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "queue/kafka/progress.h"
#include "report/report.h"
#include "report/wrapper.h"

enum { LARGE_RESULT_BYTES = 16 * 1024, RECORD_OVERHEAD = 64, HEADERS_BYTES = 64 };
enum { REPORT_HEADERS_BYTES = 256 };

static cm_output *create(const rd_kafka_message_t *input, cm_topic topic, const cm_stamp *stamp) {
    cm_output *output = cm_alloc(1, sizeof *output);
    output->input = input;
    output->to.topic = topic;
    output->key = cm_kafka_key(input);
    output->value = cm_kafka_value(input);
    output->stamp = *stamp;
    return output;
}

static void make_rejection(cm_output *output, const cm_error *cause) {
    output->to.topic = CM_TOPIC_REJECTED;
    output->to.refusal = output->is_poison ? CM_POISON : cm_code_name(cause->code);
    output->refusal = memcpy(cm_alloc(1, sizeof *cause), cause, sizeof *cause);
    output->key = cm_kafka_key(output->input);
    output->value = cm_kafka_value(output->input);
    output->signature_id[0] = '\0';
}

static cm_output *create_for_crash(const rd_kafka_message_t *input, cm_topic topic,
                                   const cm_outcome *outcome, const cm_stamp *stamp) {
    cm_output *output = create(input, topic, stamp);
    const cm_origin *origin = &outcome->crash->origin;
    if (topic == CM_TOPIC_PROFILES)
        cm_buf_add_str(&output->own_key, origin->id);
    else
        cm_kafka_add_key(origin->project, origin->id, &output->own_key);
    output->key = cm_buf_str(&output->own_key);
    if (outcome->verdict) {
        output->to.failure = outcome->verdict->failure;
        memcpy(output->signature_id, outcome->verdict->signature_id, sizeof output->signature_id);
    }
    return output;
}

static cm_output *create_pending(const rd_kafka_message_t *input, const cm_outcome *outcome,
                                 const cm_stamp *stamp) {
    cm_output *output = create_for_crash(input, CM_TOPIC_PENDING, outcome, stamp);
    snprintf(output->user_hash, sizeof output->user_hash, "%.*s", CM_STR_ARG(outcome->user_hash));
    if (outcome->verdict->failure)
        cm_progress_describe(outcome, output->failure, sizeof output->failure);
    return output;
}

static cm_output *create_result(const rd_kafka_message_t *input, const cm_outcome *outcome,
                                const cm_stamp *stamp) {
    cm_topic topic = outcome->crash->profile     ? CM_TOPIC_PROFILES
                     : outcome->verdict->failure ? CM_TOPIC_UNSYMBOLICATED
                                                 : CM_TOPIC_GROUPED;
    cm_output *output = create_for_crash(input, topic, outcome, stamp);
    if (outcome->result.size >= LARGE_RESULT_BYTES)
        cm_buf_move(outcome->holder, &output->own_value);
    else
        cm_buf_add_str(&output->own_value, outcome->result);
    output->value = cm_buf_str(&output->own_value);
    return output;
}

size_t cm_outputs_of_outcome(const rd_kafka_message_t *input, const cm_outcome *outcome,
                             const cm_stamp *stamp, cm_output *outputs[2]) {
    if (outcome->refusal) {
        outputs[0] = create(input, CM_TOPIC_REJECTED, stamp);
        make_rejection(outputs[0], outcome->refusal);
        return 1;
    }
    if (outcome->is_waiting) {
        outputs[0] = create_for_crash(input, CM_TOPIC_WAITING, outcome, stamp);
        return 1;
    }
    size_t count = 0;
    if (outcome->verdict->failure || outcome->verdict->provisional)
        outputs[count++] = create_pending(input, outcome, stamp);
    outputs[count++] = create_result(input, outcome, stamp);
    return count;
}

cm_output *cm_output_of_poison(const rd_kafka_message_t *input, const cm_error *cause,
                               const cm_stamp *stamp) {
    cm_output *output = create(input, CM_TOPIC_REJECTED, stamp);
    output->is_poison = true;
    make_rejection(output, cause);
    return output;
}

cm_output *cm_output_of_record(const rd_kafka_message_t *input, const int32_t *partition,
                               cm_str key, cm_str value) {
    cm_output *output = create(input, CM_TOPIC_PENDING, &(cm_stamp){0});
    cm_buf_add_str(&output->own_key, key);
    output->key = cm_buf_str(&output->own_key);
    output->value = value;
    output->partition = partition;
    output->is_reference = true;
    return output;
}

void cm_output_destroy(cm_output *output) {
    cm_buf_deinit(&output->own_key);
    cm_buf_deinit(&output->own_value);
    free(output->refusal);
    free(output);
}

static void add_header(rd_kafka_headers_t *headers, const char *name, const char *value) {
    if (*value)
        rd_kafka_header_add(headers, name, -1, value, -1);
}

static void add_rejection_headers(rd_kafka_headers_t *headers, const cm_output *output) {
    const rd_kafka_message_t *input = output->input;
    CM_SCOPED(cm_buf) text = {0};
    add_header(headers, "error-code", output->to.refusal);
    cm_text_add_printable(&text, cm_str_of(output->refusal->text));
    add_header(headers, "error-message", cm_buf_cstr(&text));
    text.size = 0;
    cm_buf_printf(&text, "%s/%d/%" PRId64, rd_kafka_topic_name(input->rkt), input->partition,
                  input->offset);
    add_header(headers, "source", cm_buf_cstr(&text));
}

static bool is_for_reprocess(const cm_output *output) {
    return output->to.topic == CM_TOPIC_PENDING || output->to.topic == CM_TOPIC_REJECTED;
}

cm_outgoing cm_output_message(cm_output *output, const cm_topics *topics) {
    rd_kafka_headers_t *headers = cm_kafka_headers(output->signature_id);
    if (output->refusal)
        add_rejection_headers(headers, output);
    if (is_for_reprocess(output)) {
        add_header(headers, CM_RULES_HEADER, output->stamp.rules);
        add_header(headers, CM_USER_KEY_HEADER, output->stamp.user_key);
        add_header(headers, CM_USER_HEADER, output->user_hash);
        add_header(headers, CM_FAILURE_HEADER, output->failure);
    }
    return (cm_outgoing){topics->names[output->to.topic],
                         output->key,
                         output->value,
                         headers,
                         output->partition,
                         .token = output,
                         .outlasts_delivery = true};
}

size_t cm_output_size(const cm_output *output) {
    size_t headers = is_for_reprocess(output) ? REPORT_HEADERS_BYTES : HEADERS_BYTES;
    if (output->refusal)
        headers += strlen(output->refusal->text) + strlen(rd_kafka_topic_name(output->input->rkt));
    return RECORD_OVERHEAD + headers + output->key.size + output->value.size;
}

static bool store_report(cm_store *store, const cm_origin *origin, cm_str report, cm_buf *reference,
                         cm_error *err) {
    cm_store_key ref;
    if (!cm_store_put_report(store, report, &ref, err))
        return false;
    cm_wrapper_write(origin, cm_str_of(ref.text), reference);
    return true;
}

// The wrapper's own fields stay in the message, and only the report goes to the store.
bool cm_refer_to_store(cm_store *store, cm_str message, cm_buf *reference, cm_error *err) {
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    cm_wrapper wrapper = {0};
    cm_str report = message;
    if (cm_report_unpack(&report, &arena, err) && cm_wrapper_probe(report))
        (void)cm_wrapper_take(json, &report, &arena, &wrapper, err);
    if (!wrapper.ref.size)
        return store_report(store, &wrapper.origin, wrapper.is_present ? report : message,
                            reference, err);
    cm_wrapper_write(&wrapper.origin, wrapper.ref, reference);
    return true;
}

cm_counter *cm_outputs_not_kept(void) {
    return cm_metrics_counter("Reports too large for a topic that the store did not take either.",
                              "crashmill_reports_not_kept_total");
}

static bool replace_with_reference(cm_output *output, const char *topic, cm_store *store,
                                   cm_error *err) {
    const rd_kafka_message_t *input = output->input;
    cm_buf *reference = &output->own_value;
    cm_buf_deinit(reference);
    bool is_stored =
        output->is_poison
            ? store_report(store, &(cm_origin){0}, cm_kafka_value(input), reference, err)
            : cm_refer_to_store(store, cm_kafka_value(input), reference, err);
    // A report on its way to the waiting topic has no other outcome, so it cannot be let go.
    if (!is_stored && (err->code != CM_DENIED || output->to.topic == CM_TOPIC_WAITING))
        return cm_fail_in(err, "a report is too large for %s, and the store does not take it",
                          topic);
    if (!is_stored) {
        ++*cm_outputs_not_kept();
        cm_log(CM_LOG_ERROR,
               "%s/%d/%" PRId64 " is too large for %s, and the store did not take it: %s",
               rd_kafka_topic_name(input->rkt), input->partition, input->offset, topic, err->text);
    }
    output->is_reference = true;
    output->is_dropped = !is_stored && output->to.topic == CM_TOPIC_PENDING;
    output->value = cm_buf_str(reference);
    if (output->to.topic == CM_TOPIC_REJECTED)
        output->key = cm_str_head(output->key, CM_MAX_NAME_BYTES);
    return true;
}

bool cm_output_shrink(cm_output *output, const cm_topics *topics, cm_store *store, cm_error *err) {
    const char *topic = topics->names[output->to.topic];
    if (output->is_reference)
        return cm_fail(err, CM_DENIED,
                       "cannot write to %s: even a reference is too large; raise its "
                       "max.message.bytes",
                       topic);
    if (is_for_reprocess(output) || output->to.topic == CM_TOPIC_WAITING)
        return replace_with_reference(output, topic, store, err);
    cm_error cause;
    cm_error_set(&cause, CM_TOO_LARGE, "the result is too large for %s; lower --max-result-bytes",
                 topic);
    make_rejection(output, &cause);
    return true;
}
