#include "queue/kafka/transactor.h"

#include "base/clock.h"

// A dead producer's transaction holds up the topics' readers until it times out.
enum { TRANSACTION_MS = 10000, REQUEST_MS = 5000, LOOK_EVERY_MS = 500, FLUSH_STEP_MS = 50 };

struct cm_transactor {
    const cm_kafka *kafka;
    char *id;
    rd_kafka_t *producer;
    size_t largest_message, largest_batch; // The second is 0 until the broker has refused one.
    size_t refused_size[CM_TOPIC_COUNT];   // Of the smallest output that was refused alone, or 0.
    rd_kafka_resp_err_t delivery_error;    // The first of the open transaction.
    int timeout_ms; // For each call. Some never end by themselves once a coordinator has gone.
};

cm_transactor *cm_transactor_create(const cm_kafka *kafka, const char *group, const char *name) {
    cm_transactor *self = cm_alloc(1, sizeof *self);
    *self = (cm_transactor){kafka, .id = cm_format("%s.%s", group, name)};
    return self;
}

static void disconnect(cm_transactor *self) {
    if (self->producer)
        cm_kafka_abandon(self->producer);
    self->producer = NULL;
}

void cm_transactor_destroy(cm_transactor *transactor) {
    if (!transactor)
        return;
    disconnect(transactor);
    free(transactor->id);
    free(transactor);
}

// Takes the error.
static bool succeeded(cm_transactor *self, rd_kafka_error_t *error, cm_error *err) {
    if (!error)
        return true;
    cm_code code = cm_kafka_code_of(rd_kafka_error_code(error));
    cm_error_set(err, code,
                 code == CM_DENIED ? "Kafka refuses the transaction %s: %s"
                                   : "the transaction %s failed: %s",
                 self->id, rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
    if (code == CM_DENIED) // No new producer will end it.
        rd_kafka_error_destroy(rd_kafka_abort_transaction(self->producer, REQUEST_MS));
    disconnect(self);
    return false;
}

static void note_refused(cm_transactor *self, const cm_output *output) {
    size_t size = cm_output_size(output), *smallest = &self->refused_size[output->topic];
    *smallest = *smallest ? CM_MIN(*smallest, size) : size;
}

static bool fits(const cm_transactor *self, const cm_output *output) {
    size_t size = cm_output_size(output), refused = self->refused_size[output->topic];
    return size <= self->largest_message && (!refused || size < refused);
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *report, void *context) {
    cm_transactor *self = context;
    cm_output *output = report->_private;
    size_t smaller = cm_kafka_smaller_batch(producer, report);
    self->delivery_error = self->delivery_error ? self->delivery_error : report->err;
    if (smaller)
        self->largest_batch = smaller;
    else if (cm_kafka_is_too_large(report->err))
        note_refused(self, output);
}

static bool may_retry(const rd_kafka_error_t *error) {
    return rd_kafka_error_is_retriable(error) &&
           cm_kafka_code_of(rd_kafka_error_code(error)) == CM_UNAVAILABLE;
}

bool cm_transactor_connect(cm_transactor *self, cm_error *err) {
    const cm_producer_plan plan = {.largest_batch = self->largest_batch,
                                   .on_delivery = on_delivery,
                                   .context = self,
                                   .transactional_id = self->id,
                                   .transaction_ms = TRANSACTION_MS};
    if (self->producer)
        return true;
    self->producer = cm_kafka_create_producer(self->kafka, &plan, err);
    if (!self->producer)
        return false;
    size_t transaction_ms = cm_kafka_number(self->producer, "transaction.timeout.ms");
    self->timeout_ms = (int)CM_MIN(transaction_ms + REQUEST_MS, INT32_MAX);
    self->largest_message = cm_kafka_number(self->producer, "message.max.bytes");
    // A process that is told to stop tries once more, for what it still has to deliver.
    bool was_stopping = cm_stop_is_requested(self->kafka->stop);
    int64_t deadline_ms = cm_clock_ms() + self->timeout_ms;
    rd_kafka_error_t *error = rd_kafka_init_transactions(self->producer, LOOK_EVERY_MS);
    while (error && may_retry(error) && cm_clock_ms() < deadline_ms &&
           cm_stop_is_requested(self->kafka->stop) == was_stopping) {
        rd_kafka_error_destroy(error);
        error = rd_kafka_init_transactions(self->producer, LOOK_EVERY_MS);
    }
    return succeeded(self, error, err);
}

size_t cm_transactor_largest_message(const cm_transactor *transactor) {
    return transactor->largest_message;
}

bool cm_transactor_fit(cm_transactor *self, const cm_outputs *outputs, cm_error *err) {
    for (size_t i = 0; i < outputs->count; i++) {
        cm_output *output = outputs->items[i];
        while (!output->is_dropped && !fits(self, output))
            if (!cm_output_shrink(output, self->kafka, err))
                return false;
    }
    return true;
}

static rd_kafka_error_t *send_outputs(cm_transactor *self, const cm_outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++) {
        cm_output *output = outputs->items[i];
        if (output->is_dropped)
            continue;
        cm_outgoing message = cm_output_message(output, self->kafka);
        rd_kafka_resp_err_t code = cm_kafka_produce(self->producer, &message);
        if (cm_kafka_is_too_large(code))
            note_refused(self, output);
        // This says only that the transaction has failed. Committing it tells why.
        if (code == RD_KAFKA_RESP_ERR__STATE)
            return rd_kafka_commit_transaction(self->producer, self->timeout_ms);
        if (code)
            return rd_kafka_error_new(code, "%s", rd_kafka_err2str(code));
    }
    return NULL;
}

// After a refusal, committing would wait out its whole timeout for the messages behind it.
static rd_kafka_error_t *await_deliveries(cm_transactor *self) {
    int64_t deadline_ms = cm_clock_ms() + self->timeout_ms;
    rd_kafka_resp_err_t code = rd_kafka_flush(self->producer, FLUSH_STEP_MS);
    while (code && !self->delivery_error && cm_clock_ms() < deadline_ms)
        code = rd_kafka_flush(self->producer, FLUSH_STEP_MS);
    code = self->delivery_error ? self->delivery_error : code;
    return code ? rd_kafka_error_new(code, "%s", rd_kafka_err2str(code)) : NULL;
}

bool cm_transactor_publish(cm_transactor *self, const cm_outputs *outputs,
                           cm_offset_adder *add_offsets, void *context, cm_error *err) {
    self->delivery_error = RD_KAFKA_RESP_ERR_NO_ERROR;
    rd_kafka_error_t *error = rd_kafka_begin_transaction(self->producer);
    if (!error)
        error = send_outputs(self, outputs);
    if (!error && add_offsets)
        error = add_offsets(self->producer, self->timeout_ms, context);
    if (!error)
        error = await_deliveries(self);
    if (!error)
        error = rd_kafka_commit_transaction(self->producer, self->timeout_ms);
    if (!error) // A limit may be raised again.
        memset(self->refused_size, 0, sizeof self->refused_size);
    return succeeded(self, error, err);
}
