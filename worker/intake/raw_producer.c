#include "intake/raw_producer.h"

#include <stdatomic.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "process/stop.h"

enum { FIRST_CONNECT_MS = 2000, DELIVER_MS = 3000, RETRY_MS = 1000, POLL_MS = 50 };

struct cm_raw_producer {
    const cm_arguments *args;
    cm_topics topics;
    int64_t started_ms;
    pthread_t thread;
    atomic_bool is_connected, is_closing;
    atomic_bool
        is_refused; // The last report failed, and reconnecting does not show that to be over.
    pthread_rwlock_t route_lock; // Written only to swap the producer.
    cm_raw_report_route route;
    _Atomic size_t refused_size; // Of a message that was within the limit that we knew, or 0.
    pthread_mutex_t tickets_lock;
};

typedef struct send_batch send_batch;

typedef struct {
    send_batch *whole;
    bool is_delivered;
} ticket;

// The last of the sender and the delivery reports frees it.
struct send_batch {
    size_t holders;
    pthread_cond_t settled;
    ticket tickets[];
};

static void release(send_batch *sent) {
    if (--sent->holders == 1)
        pthread_cond_signal(&sent->settled);
    if (sent->holders)
        return;
    pthread_cond_destroy(&sent->settled);
    free(sent);
}

static void give_up(cm_raw_producer *self, const char *cause) {
    if (atomic_exchange(&self->is_connected, false))
        cm_log(CM_LOG_WARNING, "Kafka does not take reports, so they go to the spool: %s", cause);
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context) {
    (void)producer;
    cm_raw_producer *self = context;
    ticket *one = message->_private;
    if (cm_kafka_is_too_large(message->err))
        self->refused_size = message->key_len + message->len;
    self->is_refused = message->err != RD_KAFKA_RESP_ERR_NO_ERROR;
    if (message->err)
        give_up(self, rd_kafka_err2str(message->err));
    pthread_mutex_lock(&self->tickets_lock);
    one->is_delivered = !message->err;
    release(one->whole);
    pthread_mutex_unlock(&self->tickets_lock);
}

static cm_producer *create_producer(cm_raw_producer *self, size_t largest_message, cm_error *err) {
    const cm_producer_plan plan = {.largest_message = largest_message,
                                   .timeout_ms = 2 * DELIVER_MS,
                                   .on_delivery = on_delivery,
                                   .context = self,
                                   .is_prompt = true};
    return cm_producer_create(self->args, &plan, err);
}

static void set_producer(cm_raw_producer *self, cm_producer *producer) {
    pthread_rwlock_wrlock(&self->route_lock);
    self->route.producer = producer;
    pthread_rwlock_unlock(&self->route_lock);
}

// After any failure it starts afresh, which also cures a fatal error, a lost topic or a new limit.
static bool work_until_failure(cm_raw_producer *self, cm_error *err) {
    cm_topics topics = self->topics;
    if (!cm_topics_prepare(self->args, &topics, CM_TOPIC_BIT(CM_TOPIC_RAW), 0, err))
        return false;
    if (topics.largest_message != self->topics.largest_message) {
        self->topics.largest_message = topics.largest_message;
        self->refused_size = 0;
    }
    size_t largest = self->refused_size ? self->refused_size / 2 : topics.largest_message;
    cm_producer *producer = create_producer(self, largest, err);
    if (!producer)
        return false;
    set_producer(self, producer);
    self->is_connected = true;
    cm_log(CM_LOG_INFO, "sending reports to %s", self->route.topic);
    while (self->is_connected && !self->is_closing) {
        cm_producer_poll(producer, POLL_MS);
        if (!cm_producer_check(producer, err))
            give_up(self, err->text);
    }
    cm_producer_purge(producer); // This frees the senders that wait for room.
    set_producer(self, NULL);
    cm_producer_purge(producer);
    cm_producer_destroy(producer);
    return true;
}

static void *stay_connected(void *context) {
    cm_raw_producer *self = context;
    while (!cm_stop_is_requested(cm_process_stop())) {
        cm_error err;
        if (!work_until_failure(self, &err) && !cm_stop_is_requested(cm_process_stop()))
            cm_log(CM_LOG_WARNING, "%s", err.text);
        for (int waited = 0; waited < RETRY_MS && !cm_stop_is_requested(cm_process_stop());
             waited += POLL_MS)
            cm_clock_sleep_ms(POLL_MS);
    }
    return NULL;
}

cm_raw_producer *cm_raw_producer_create(const cm_arguments *args, const cm_topics *topics,
                                        cm_store *store, cm_error *err) {
    cm_raw_producer *self = cm_alloc(1, sizeof *self);
    *self = (cm_raw_producer){
        .args = args,
        .topics = *topics,
        .started_ms = cm_clock_ms(),
        .route_lock = PTHREAD_RWLOCK_INITIALIZER,
        .route = {.topic = self->topics.names[CM_TOPIC_RAW], .store = store},
        .tickets_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    cm_producer *trial = create_producer(self, 0, err);
    if (!trial) {
        free(self);
        return NULL;
    }
    cm_producer_destroy(trial);
    self->thread = cm_thread_start(stay_connected, self);
    return self;
}

void cm_raw_producer_destroy(cm_raw_producer *producer) {
    if (!producer)
        return;
    producer->is_closing = true;
    pthread_join(producer->thread, NULL);
    free(producer);
}

bool cm_raw_producer_is_connected(const cm_raw_producer *producer) {
    return producer->is_connected;
}

bool cm_raw_producer_takes_reports(const cm_raw_producer *producer) {
    return producer->is_connected && !producer->is_refused;
}

static bool hand_over(cm_raw_producer *self, const cm_raw_report *raw_report, ticket *one) {
    cm_error err = {0};
    pthread_rwlock_rdlock(&self->route_lock);
    bool ok = self->is_connected && cm_raw_report_produce(raw_report, &self->route, one, &err);
    pthread_rwlock_unlock(&self->route_lock);
    if (!ok && err.code != CM_OK)
        cm_log(CM_LOG_WARNING, "the report %.*s cannot be sent yet: %s",
               CM_STR_ARG(raw_report->origin.id), err.text);
    return ok;
}

void cm_raw_producer_deliver(cm_raw_producer *producer, const cm_raw_report *raw_reports,
                             size_t count, bool *delivered) {
    while (!producer->is_connected && cm_clock_ms() < producer->started_ms + FIRST_CONNECT_MS)
        cm_clock_sleep_ms(10);
    send_batch *sent = cm_alloc(1, sizeof *sent + count * sizeof *sent->tickets);
    sent->holders = 1 + count;
    pthread_cond_init(&sent->settled, NULL);
    size_t unsent = 0;
    for (size_t i = 0; i < count; i++) {
        sent->tickets[i].whole = sent;
        unsent += !hand_over(producer, &raw_reports[i], &sent->tickets[i]);
    }
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += DELIVER_MS / 1000;
    pthread_mutex_lock(&producer->tickets_lock);
    sent->holders -= unsent;
    bool is_late = false;
    while (sent->holders > 1 && !is_late)
        is_late = pthread_cond_clockwait(&sent->settled, &producer->tickets_lock, CLOCK_MONOTONIC,
                                         &deadline) != 0;
    for (size_t i = 0; i < count; i++)
        delivered[i] = sent->tickets[i].is_delivered;
    release(sent);
    pthread_mutex_unlock(&producer->tickets_lock);
    if (is_late)
        give_up(producer, "it is silent");
}
