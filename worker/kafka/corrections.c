#include "kafka/corrections.h"

#include "base/log.h"

enum { PATIENCE_MS = 30000, HEADROOM = 256 };

struct cm_corrections {
    const cm_topics *topics;
    rd_kafka_t *producer;
    bool is_open;
    cm_error fault;
};

static bool succeeded(cm_corrections *corrections, rd_kafka_error_t *error) {
    if (error && !corrections->fault.code)
        cm_error_set(&corrections->fault, CM_UNAVAILABLE, "%s: %s",
                     rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR__FENCED
                         ? "another reprocess has taken over"
                         : "the Kafka transaction failed",
                     rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
    return !corrections->fault.code;
}

cm_corrections *cm_corrections_create(const cm_arguments *args, const cm_topics *topics,
                                      cm_error *err) {
    cm_producer_plan plan = {.largest_message = topics->largest_message,
                             .patience_ms = PATIENCE_MS,
                             .transactional_id = topics->names[CM_TOPIC_PENDING]};
    rd_kafka_t *producer = cm_kafka_create_producer(args, &plan, err);
    if (!producer)
        return NULL;
    cm_corrections *corrections = cm_alloc(1, sizeof *corrections);
    *corrections = (cm_corrections){.topics = topics, .producer = producer};
    if (succeeded(corrections, rd_kafka_init_transactions(producer, PATIENCE_MS)))
        return corrections;
    *err = corrections->fault;
    cm_corrections_destroy(corrections);
    return NULL;
}

void cm_corrections_destroy(cm_corrections *corrections) {
    if (!corrections)
        return;
    if (corrections->is_open) // Left open, it would hold up the topics' readers until it timed out.
        rd_kafka_error_destroy(rd_kafka_abort_transaction(corrections->producer, PATIENCE_MS));
    cm_kafka_abandon(corrections->producer);
    free(corrections);
}

static bool is_better(const rd_kafka_message_t *record, const cm_verdict *verdict) {
    rd_kafka_headers_t *headers;
    const void *before;
    size_t size;
    if (!verdict || verdict->failure)
        return false;
    return !verdict->provisional || rd_kafka_message_headers(record, &headers) ||
           rd_kafka_header_get_last(headers, CM_SIGNATURE_HEADER, &before, &size) ||
           !cm_str_is((cm_str){before, size}, verdict->signature_id);
}

bool cm_corrections_offer(cm_corrections *corrections, const rd_kafka_message_t *record,
                          const cm_outcome *outcome) {
    const cm_verdict *verdict = outcome->verdict;
    bool fits_again =
        record->len + record->key_len + HEADROOM < corrections->topics->largest_message;
    if (!is_better(record, verdict) || (verdict->provisional && !fits_again))
        return false;
    if (!corrections->is_open)
        corrections->is_open =
            succeeded(corrections, rd_kafka_begin_transaction(corrections->producer));
    cm_outgoing result = {.topic = corrections->topics->names[CM_TOPIC_GROUPED],
                          .key = cm_kafka_key(record),
                          .value = outcome->result,
                          .headers = cm_kafka_headers(verdict->signature_id)};
    rd_kafka_resp_err_t error = cm_kafka_produce(corrections->producer, &result);
    if (cm_kafka_is_too_large(error)) {
        cm_log(CM_LOG_WARNING,
               "%.*s stays pending: its result is too large; lower --max-result-bytes",
               CM_STR_ARG(result.key));
        return false;
    }
    // A tombstone, or the report again beside the provisional signature that is now published.
    cm_outgoing change = {.topic = corrections->topics->names[CM_TOPIC_PENDING],
                          .key = result.key,
                          .partition = &record->partition};
    if (!error && verdict->provisional) {
        change.value = cm_kafka_value(record);
        change.headers = cm_kafka_headers(verdict->signature_id);
    }
    if (error || (error = cm_kafka_produce(corrections->producer, &change)))
        succeeded(corrections, rd_kafka_error_new(error, "%s", rd_kafka_err2str(error)));
    return true;
}

bool cm_corrections_commit(cm_corrections *corrections, cm_error *err) {
    if (corrections->is_open && !corrections->fault.code)
        corrections->is_open =
            !succeeded(corrections, rd_kafka_commit_transaction(corrections->producer, -1));
    *err = corrections->fault;
    return !err->code;
}
