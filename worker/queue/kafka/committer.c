// After a failure, the committed offsets tell what is still to be sent.
#include "queue/kafka/committer.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "queue/delivery_metrics.h"
#include "queue/kafka/transactor.h"

enum { REQUEST_MS = 5000, PAUSE_MS = 100, STORE_PAUSE_MS = 500 };

struct cm_committer {
    const cm_stop *stop;
    cm_consumer *consumer;
    cm_inflight *inflight;
    cm_transactor *transactor;
    pthread_t thread;
    cm_open_batches batches;
    // What the present attempt holds:
    CM_VEC(uint64_t) left_out; // For each batch, the messages that it skips.
    cm_outputs outputs;
    cm_kafka_offsets *offsets;
    cm_counter *committed, *aborted;
    cm_fault *fault;
    bool is_refused;
};

static size_t index_of(const cm_output *output) { return output->input - output->batch->messages; }

// Chooses the outputs of an attempt, and the offsets that follow their inputs.
static void choose(cm_committer *self) {
    rd_kafka_topic_partition_list_destroy(self->offsets);
    cm_kafka_offsets *offsets = self->offsets = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *last = NULL;
    self->left_out.count = self->outputs.count = 0;
    for (size_t i = 0; i < self->batches.count; i++) {
        const cm_batch *batch = &self->batches.items[i]->batch;
        CM_VEC_PUSH(&self->left_out, batch->revoked);
        for (cm_output *output = self->batches.items[i]->outputs; output; output = output->next)
            if (!(self->left_out.items[i] >> index_of(output) & 1))
                CM_VEC_PUSH(&self->outputs, output);
        for (size_t at = 0; at < batch->count; at++) {
            const cm_message *input = &batch->messages[at];
            if (self->left_out.items[i] >> at & 1)
                continue;
            const char *topic = input->topic;
            if ((!last || last->partition != input->partition) &&
                !(last = rd_kafka_topic_partition_list_find(offsets, topic, input->partition)))
                last = rd_kafka_topic_partition_list_add(offsets, topic, input->partition);
            last->offset = input->offset + 1;
        }
    }
}

static void count_outcomes(const cm_open_batch *batch, uint64_t inputs) {
    for (const cm_output *output = batch->outputs; output; output = output->next)
        if (inputs >> index_of(output) & 1)
            cm_delivery_metrics_count(output);
}

// The transaction that seemed to fail may have been committed after all.
static bool skip_what_is_committed(cm_committer *self, cm_error *err) {
    choose(self);
    cm_kafka_offsets *offsets = self->offsets;
    rd_kafka_resp_err_t code =
        offsets->cnt ? rd_kafka_committed(cm_consumer_client(self->consumer), offsets, REQUEST_MS)
                     : 0;
    for (int i = 0; i < offsets->cnt && !code; i++)
        code = offsets->elems[i].err;
    for (size_t i = 0; i < self->batches.count && !code; i++) {
        cm_batch *batch = &self->batches.items[i]->batch;
        uint64_t done = 0;
        for (size_t at = 0; at < batch->count; at++) {
            const cm_message *input = &batch->messages[at];
            const rd_kafka_topic_partition_t *committed =
                rd_kafka_topic_partition_list_find(offsets, input->topic, input->partition);
            done |= (uint64_t)(committed && input->offset < committed->offset) << at;
        }
        count_outcomes(self->batches.items[i], done & ~batch->revoked);
        batch->revoked |= done;
    }
    return !code || cm_fail(err, cm_kafka_code_of(code), "cannot read the committed offsets: %s",
                            rd_kafka_err2str(code));
}

// Messages are revoked before the consumer joins again. So if none has been by now, the membership
// that was read earlier is the one under which they were read.
static rd_kafka_error_t *add_offsets(rd_kafka_t *producer, int timeout_ms, void *context) {
    cm_committer *self = context;
    rd_kafka_t *client = cm_consumer_client(self->consumer);
    rd_kafka_consumer_group_metadata_t *member = rd_kafka_consumer_group_metadata(client);
    bool is_ours = member && !rd_kafka_assignment_lost(client);
    for (size_t i = 0; i < self->batches.count; i++)
        is_ours &= self->batches.items[i]->batch.revoked == self->left_out.items[i];
    cm_partitions_attach_notes(cm_consumer_partitions(self->consumer), self->offsets);
    rd_kafka_error_t *error =
        is_ours ? rd_kafka_send_offsets_to_transaction(producer, self->offsets, member, timeout_ms)
                : rd_kafka_error_new(RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST, "the partitions are gone");
    if (member)
        rd_kafka_consumer_group_metadata_destroy(member);
    return error;
}

// Chooses what to send, and waits for as long as the store takes none of what is too large.
static bool choose_what_fits(cm_committer *self, cm_error *err) {
    for (bool has_warned = false;; has_warned = true) {
        choose(self);
        if (cm_transactor_fit(self->transactor, &self->outputs, err))
            return true;
        if (err->code == CM_DENIED || cm_stop_is_requested(self->stop))
            return false;
        if (!has_warned)
            cm_log(CM_LOG_WARNING, "waiting to try again: %s", err->text);
        cm_stop_wait(self->stop, STORE_PAUSE_MS);
    }
}

static bool transact(cm_committer *self, cm_error *err) {
    if (!self->offsets->cnt)
        return true;
    bool ok = cm_transactor_publish(self->transactor, &self->outputs, add_offsets, self, err);
    ++*(ok ? self->committed : self->aborted);
    for (size_t i = 0; i < self->batches.count && ok; i++)
        count_outcomes(self->batches.items[i], ~self->left_out.items[i]);
    return ok;
}

static bool deliver(cm_committer *self, cm_error *err) {
    for (bool is_retry = false;; is_retry = true) {
        bool is_ready = cm_transactor_connect(self->transactor, err) &&
                        (!is_retry || skip_what_is_committed(self, err));
        if (is_ready && !choose_what_fits(self, err))
            return false;
        if (is_ready && transact(self, err))
            return true;
        if (err->code != CM_UNAVAILABLE)
            return false;
        cm_log(CM_LOG_WARNING, "%s; it will be tried again", err->text);
        cm_clock_sleep_ms(PAUSE_MS);
    }
}

static void stop_if_fatal(cm_committer *self, const cm_error *cause) {
    if (cause->code == CM_UNAVAILABLE)
        return;
    self->is_refused = true;
    cm_fault_set(self->fault, cause);
}

static void *run(void *context) {
    cm_committer *self = context;
    cm_error err;
    if (!cm_transactor_connect(self->transactor, &err))
        stop_if_fatal(self, &err);
    while (cm_inflight_await_settled(self->inflight, &self->batches)) {
        if (self->is_refused) {
            self->batches.items[0]->has_failed = true;
        } else if (!deliver(self, &err)) {
            self->batches.items[0]->has_failed = true;
            stop_if_fatal(self, &err);
        }
        cm_inflight_drop(self->inflight, &self->batches);
    }
    return NULL;
}

cm_committer *cm_committer_create(const cm_kafka *kafka, cm_consumer *consumer, cm_fault *fault) {
    static const char help[] = "Kafka transactions, with --exactly-once.";
    uint64_t unique = (uint64_t)cm_clock_wall_us();
    (void)!getrandom(&unique, sizeof unique, 0);
    char name[24];
    snprintf(name, sizeof name, "%016" PRIx64, unique);
    cm_committer *self = cm_alloc(1, sizeof *self);
    *self = (cm_committer){
        .consumer = consumer,
        .inflight = cm_consumer_inflight(consumer),
        .transactor = cm_transactor_create(kafka, cm_consumer_group(consumer), name),
        .stop = kafka->stop,
        .fault = fault,
        .offsets = rd_kafka_topic_partition_list_new(0),
        .committed = cm_metrics_counter(help, "crashmill_transactions_total{result=\"committed\"}"),
        .aborted = cm_metrics_counter(help, "crashmill_transactions_total{result=\"failed\"}"),
    };
    self->thread = cm_thread_start(run, self);
    return self;
}

void cm_committer_destroy(cm_committer *committer) {
    if (!committer)
        return;
    pthread_join(committer->thread, NULL);
    cm_transactor_destroy(committer->transactor);
    rd_kafka_topic_partition_list_destroy(committer->offsets);
    free((void *)committer->batches.items);
    free((void *)committer->outputs.items);
    free(committer->left_out.items);
    free(committer);
}
