// A client's size of batch is fixed, so each smaller size takes a new client. New messages go to
// the newest, and the older ones stay to settle what they have in flight.
#include "queue/kafka/producer.h"

#include <pthread.h>

#include "base/log.h"

enum { MOST_CLIENTS = 17 }; // Each has a quarter of the last one's size, down to one byte.

struct cm_producer {
    const cm_kafka *kafka;
    cm_producer_plan plan;
    pthread_mutex_t lock; // For adding a client.
    _Atomic size_t count;
    rd_kafka_t *clients[MOST_CLIENTS];
};

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *report, void *context);

static bool add_client(cm_producer *self, size_t largest_batch, cm_error *err) {
    cm_producer_plan plan = self->plan;
    plan.on_delivery = on_delivery;
    plan.context = self;
    plan.largest_batch = largest_batch;
    self->clients[self->count] = cm_kafka_create_producer(self->kafka, &plan, err);
    if (!self->clients[self->count])
        return false;
    self->count++;
    return true;
}

static rd_kafka_resp_err_t send_again(cm_producer *self, rd_kafka_t *client,
                                      const rd_kafka_message_t *report, size_t largest_batch) {
    const char *topic = rd_kafka_topic_name(report->rkt);
    cm_error err;
    pthread_mutex_lock(&self->lock);
    bool is_newest = client == self->clients[self->count - 1];
    bool has_smaller = !is_newest || add_client(self, largest_batch, &err);
    pthread_mutex_unlock(&self->lock);
    if (!has_smaller)
        return RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    if (is_newest)
        cm_log(CM_LOG_WARNING, "%s refuses batches this large, so they are cut to %zu bytes", topic,
               largest_batch);
    rd_kafka_headers_t *headers = NULL;
    rd_kafka_message_detach_headers((rd_kafka_message_t *)report, &headers);
    return cm_producer_send(self,
                            &(cm_outgoing){topic, cm_kafka_key(report), cm_kafka_value(report),
                                           headers, .token = report->_private});
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *report, void *context) {
    cm_producer *self = context;
    rd_kafka_message_t last_word = *report;
    size_t smaller = cm_kafka_smaller_batch(client, report);
    if (smaller)
        last_word.err = send_again(self, client, report, smaller);
    if (!smaller || last_word.err)
        self->plan.on_delivery(client, &last_word, self->plan.context);
}

cm_producer *cm_producer_create(const cm_kafka *kafka, const cm_producer_plan *plan,
                                cm_error *err) {
    cm_producer *self = cm_alloc(1, sizeof *self);
    *self = (cm_producer){.kafka = kafka, .plan = *plan, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (add_client(self, 0, err))
        return self;
    free(self);
    return NULL;
}

void cm_producer_destroy(cm_producer *producer) {
    for (size_t i = 0; producer && i < producer->count; i++)
        rd_kafka_destroy(producer->clients[i]);
    free(producer);
}

rd_kafka_resp_err_t cm_producer_send(cm_producer *producer, const cm_outgoing *message) {
    return cm_kafka_produce(producer->clients[producer->count - 1], message);
}

void cm_producer_poll(cm_producer *producer, int timeout_ms) {
    for (size_t i = 0; i < producer->count; i++)
        rd_kafka_poll(producer->clients[i], i + 1 == producer->count ? timeout_ms : 0);
}

void cm_producer_purge(cm_producer *producer) {
    enum { TIMEOUT_MS = 3000 };
    for (size_t i = 0; i < producer->count; i++) {
        rd_kafka_purge(producer->clients[i], RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        rd_kafka_flush(producer->clients[i], TIMEOUT_MS);
    }
}

bool cm_producer_check(cm_producer *producer, cm_error *err) {
    char cause[256];
    return !rd_kafka_fatal_error(producer->clients[producer->count - 1], cause, sizeof cause) ||
           cm_fail(err, CM_UNAVAILABLE, "%s", cause);
}
