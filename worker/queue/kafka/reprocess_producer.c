#include "queue/kafka/reprocess_producer.h"

#include "base/log.h"

struct cm_reprocess_producer {
    const cm_topics *topics;
    cm_pending *pending;
    cm_transactor *transactor;
    cm_outputs outputs;
};

cm_reprocess_producer *cm_reprocess_producer_create(const cm_arguments *args,
                                                    const cm_topics *topics, cm_store *store,
                                                    cm_pending *pending, const char *group) {
    char *id = cm_format("%s.%s", group, topics->names[CM_TOPIC_PENDING]);
    cm_reprocess_producer *self = cm_alloc(1, sizeof *self);
    *self = (cm_reprocess_producer){topics, pending,
                                    .transactor = cm_transactor_create(args, topics, store, id)};
    free(id);
    return self;
}

void cm_reprocess_producer_destroy(cm_reprocess_producer *corrections) {
    if (!corrections)
        return;
    cm_transactor_destroy(corrections->transactor);
    free((void *)corrections->outputs.items);
    free(corrections);
}

bool cm_reprocess_producer_connect(cm_reprocess_producer *corrections, cm_error *err) {
    return cm_transactor_connect(corrections->transactor, err);
}

static bool is_pending(const cm_reprocess_producer *self, const rd_kafka_message_t *message) {
    return strcmp(rd_kafka_topic_name(message->rkt), self->topics->names[CM_TOPIC_PENDING]) == 0;
}

bool cm_reprocess_producer_add(cm_reprocess_producer *self, const rd_kafka_message_t *message,
                               const cm_outcome *outcome, const cm_stamp *stamp) {
    if (outcome->result.size >= cm_transactor_largest_message(self->transactor)) {
        cm_log(CM_LOG_WARNING, "the result of %.*s is too large; lower --max-result-bytes",
               CM_STR_ARG(outcome->crash->origin.id));
        return false;
    }
    cm_output *outputs[2];
    size_t count = cm_outputs_of_outcome(message, outcome, stamp, outputs);
    for (size_t i = 0; i < count; i++)
        CM_VEC_PUSH(&self->outputs, outputs[i]);
    if (!is_pending(self, message)) {
        CM_SCOPED(cm_buf) key = {0};
        cm_recovery_key(message, &key);
        CM_VEC_PUSH(&self->outputs, cm_output_of_record(message, &cm_recovery_partition,
                                                        cm_buf_str(&key), cm_str_of("")));
    } else if (outputs[0]->to.topic == CM_TOPIC_PENDING) { // It takes the old record's place.
        outputs[0]->key = cm_kafka_key(message);
        outputs[0]->partition = &message->partition;
    } else {
        CM_VEC_PUSH(&self->outputs, cm_output_of_record(message, &message->partition,
                                                        cm_kafka_key(message), (cm_str){0}));
    }
    return true;
}

bool cm_reprocess_producer_commit(cm_reprocess_producer *self, cm_error *err) {
    cm_outputs *outputs = &self->outputs;
    bool ok =
        !outputs->count || (cm_transactor_fit(self->transactor, outputs, err) &&
                            cm_transactor_publish(self->transactor, outputs, NULL, NULL, err));
    for (size_t i = 0; i < outputs->count; i++) {
        const rd_kafka_message_t *input = outputs->items[i]->input;
        if (ok && is_pending(self, input))
            cm_pending_forget(self->pending, input);
        else if (ok)
            cm_pending_note_recovered(self->pending, input);
        cm_output_destroy(outputs->items[i]);
    }
    outputs->count = 0;
    return ok;
}
