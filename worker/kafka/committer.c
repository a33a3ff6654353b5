// Every failure is met the same way. A new producer with the same id ends the old transaction, one
// way or the other, and the committed offsets then tell what is still to be sent.
#include "kafka/committer.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "cli/stop.h"

// A dead worker's transaction holds up the topics' readers until it times out.
enum { TRANSACTION_MS = 10000, REQUEST_MS = 5000, LOOK_EVERY_MS = 500, PAUSE_MS = 100 };

struct cm_committer {
    const cm_arguments *args;
    const cm_topics *topics;
    rd_kafka_t *consumer, *producer;
    cm_ledger *ledger;
    char *id;
    int patience_ms; // For each call. Some never end by themselves once a coordinator has gone.
    pthread_t thread;
    cm_batches batches;
    CM_VEC(uint64_t) left_out; // For each batch, the messages that this attempt skips.
    cm_counter *committed, *aborted;
    cm_error fault;
};

static bool is_for_good(rd_kafka_resp_err_t code) {
    return cm_kafka_is_too_large(code) || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT ||
           code == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
           code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
}

static void drop_producer(cm_committer *self) {
    if (!self->producer)
        return;
    cm_kafka_abandon(self->producer);
    self->producer = NULL;
}

static rd_kafka_error_t *error_of(rd_kafka_resp_err_t code) {
    return code ? rd_kafka_error_new(code, "%s", rd_kafka_err2str(code)) : NULL;
}

// Takes the error.
static bool succeeded(cm_committer *self, rd_kafka_error_t *error) {
    if (!error)
        return true;
    if (is_for_good(rd_kafka_error_code(error)))
        cm_error_set(&self->fault, CM_UNAVAILABLE, "Kafka refuses the transaction %s: %s", self->id,
                     rd_kafka_error_string(error));
    else
        cm_log(CM_LOG_WARNING, "a transaction failed, and will be tried again: %s",
               rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
    return false;
}

static bool has_producer(cm_committer *self) {
    cm_producer_plan plan = {.largest_message = self->topics->largest_message,
                             .transactional_id = self->id,
                             .transaction_ms = TRANSACTION_MS};
    if (self->producer)
        return true;
    if (!(self->producer = cm_kafka_create_producer(self->args, &plan, &self->fault)))
        return false;
    size_t transaction_ms = cm_kafka_number(self->producer, "transaction.timeout.ms");
    self->patience_ms = (int)CM_MIN(transaction_ms + REQUEST_MS, INT32_MAX);
    int64_t deadline = cm_clock_ms() + self->patience_ms;
    rd_kafka_error_t *error;
    while ((error = rd_kafka_init_transactions(self->producer, LOOK_EVERY_MS)) &&
           rd_kafka_error_is_retriable(error) && !is_for_good(rd_kafka_error_code(error)) &&
           cm_clock_ms() < deadline) {
        rd_kafka_error_destroy(error);
        if (cm_stop_is_requested() && !cm_ledger_open_messages(self->ledger)) {
            drop_producer(self);
            return false;
        }
    }
    if (!succeeded(self, error))
        drop_producer(self);
    return self->producer != NULL;
}

// Chooses the messages of an attempt, and returns the offsets that follow them.
static rd_kafka_topic_partition_list_t *choose(cm_committer *self) {
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *last = NULL;
    self->left_out.count = 0;
    for (size_t i = 0; i < self->batches.count; i++) {
        const cm_batch *batch = self->batches.items[i];
        CM_VEC_PUSH(&self->left_out, batch->disowned);
        for (size_t at = 0; at < batch->count; at++) {
            const rd_kafka_message_t *input = batch->messages[at];
            if (self->left_out.items[i] >> at & 1)
                continue;
            const char *topic = rd_kafka_topic_name(input->rkt);
            if ((!last || last->partition != input->partition) &&
                !(last = rd_kafka_topic_partition_list_find(offsets, topic, input->partition)))
                last = rd_kafka_topic_partition_list_add(offsets, topic, input->partition);
            last->offset = input->offset + 1;
        }
    }
    return offsets;
}

static void count_outcomes(const cm_batch *batch, uint64_t inputs) {
    for (const cm_held_output *output = batch->outputs; output; output = output->next)
        if (inputs >> output->index & 1)
            cm_outcomes_count(&output->destination, batch->messages[output->index]);
}

// The transaction that seemed to fail may have been committed after all.
static bool skip_what_is_committed(cm_committer *self) {
    rd_kafka_topic_partition_list_t *offsets = choose(self);
    rd_kafka_resp_err_t code =
        offsets->cnt ? rd_kafka_committed(self->consumer, offsets, REQUEST_MS) : 0;
    for (int i = 0; i < offsets->cnt && !code; i++)
        code = offsets->elems[i].err;
    for (size_t i = 0; i < self->batches.count && !code; i++) {
        cm_batch *batch = self->batches.items[i];
        uint64_t done = 0;
        for (size_t at = 0; at < batch->count; at++) {
            const rd_kafka_message_t *input = batch->messages[at];
            const rd_kafka_topic_partition_t *committed = rd_kafka_topic_partition_list_find(
                offsets, rd_kafka_topic_name(input->rkt), input->partition);
            done |= (uint64_t)(committed && input->offset < committed->offset) << at;
        }
        count_outcomes(batch, done & ~batch->disowned);
        batch->disowned |= done;
    }
    rd_kafka_topic_partition_list_destroy(offsets);
    return succeeded(self, error_of(code));
}

static rd_kafka_error_t *send_outputs(cm_committer *self) {
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (size_t i = 0; i < self->batches.count; i++) {
        for (const cm_held_output *output = self->batches.items[i]->outputs; output && !code;
             output = output->next) {
            if (self->left_out.items[i] >> output->index & 1)
                continue;
            cm_outgoing message = output->message;
            message.headers = rd_kafka_headers_copy(message.headers);
            code = cm_kafka_produce(self->producer, &message);
        }
    }
    // This says only that the transaction has failed. Committing it tells why.
    return code == RD_KAFKA_RESP_ERR__STATE
               ? rd_kafka_commit_transaction(self->producer, self->patience_ms)
               : error_of(code);
}

// Messages are disowned before the consumer joins again. So if none has been by now, the membership
// that was read earlier is the one under which they were read.
static rd_kafka_error_t *send_offsets(cm_committer *self,
                                      const rd_kafka_topic_partition_list_t *offsets) {
    rd_kafka_consumer_group_metadata_t *member = rd_kafka_consumer_group_metadata(self->consumer);
    bool is_ours = member && !rd_kafka_assignment_lost(self->consumer);
    for (size_t i = 0; i < self->batches.count; i++)
        is_ours &= self->batches.items[i]->disowned == self->left_out.items[i];
    rd_kafka_error_t *error = is_ours ? rd_kafka_send_offsets_to_transaction(
                                            self->producer, offsets, member, self->patience_ms)
                                      : error_of(RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST);
    if (member)
        rd_kafka_consumer_group_metadata_destroy(member);
    return error;
}

static bool transact(cm_committer *self) {
    rd_kafka_topic_partition_list_t *offsets = choose(self);
    bool is_empty = offsets->cnt == 0;
    bool ok =
        is_empty ||
        (succeeded(self, rd_kafka_begin_transaction(self->producer)) &&
         succeeded(self, send_outputs(self)) && succeeded(self, send_offsets(self, offsets)) &&
         succeeded(self, rd_kafka_commit_transaction(self->producer, self->patience_ms)));
    rd_kafka_topic_partition_list_destroy(offsets);
    *(ok ? self->committed : self->aborted) += !is_empty;
    for (size_t i = 0; i < self->batches.count && ok; i++)
        count_outcomes(self->batches.items[i], ~self->left_out.items[i]);
    if (!ok && self->fault.code) // No new producer will end it.
        rd_kafka_error_destroy(rd_kafka_abort_transaction(self->producer, REQUEST_MS));
    if (ok)
        rd_kafka_poll(self->producer, 0);
    else
        drop_producer(self);
    return ok;
}

static void deliver(cm_committer *self) {
    for (bool is_retry = false; !self->fault.code; is_retry = true) {
        if (has_producer(self) && (!is_retry || skip_what_is_committed(self)) && transact(self))
            return;
        cm_clock_sleep_ms(PAUSE_MS);
    }
    self->batches.items[0]->has_failed = true;
    cm_stop_request();
}

static void *run(void *context) {
    cm_committer *self = context;
    if (!has_producer(self) && self->fault.code)
        cm_stop_request();
    while (cm_ledger_await_settled(self->ledger, &self->batches)) {
        deliver(self);
        cm_ledger_drop(self->ledger, &self->batches);
    }
    drop_producer(self);
    return NULL;
}

cm_committer *cm_committer_start(const cm_arguments *args, const cm_topics *topics,
                                 cm_consumer *consumer, const char *group) {
    static const char help[] = "Kafka transactions, with --exactly-once.";
    uint64_t unique = (uint64_t)cm_clock_wall_us();
    (void)!getrandom(&unique, sizeof unique, 0);
    cm_committer *self = cm_alloc(1, sizeof *self);
    *self = (cm_committer){
        .args = args,
        .topics = topics,
        .consumer = cm_consumer_client(consumer),
        .ledger = cm_consumer_ledger(consumer),
        .id = cm_format("%s.%016" PRIx64, group, unique),
        .committed = cm_metrics_counter(help, "crashmill_transactions_total{result=\"committed\"}"),
        .aborted = cm_metrics_counter(help, "crashmill_transactions_total{result=\"failed\"}"),
    };
    self->thread = cm_thread_start(run, self);
    return self;
}

bool cm_committer_finish(cm_committer *committer, cm_error *err) {
    if (!committer)
        return true;
    pthread_join(committer->thread, NULL);
    bool ok = committer->fault.code == CM_OK;
    if (!ok)
        *err = committer->fault;
    free((void *)committer->batches.items);
    free(committer->left_out.items);
    free(committer->id);
    free(committer);
    return ok;
}
