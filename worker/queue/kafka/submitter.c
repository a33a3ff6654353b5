// A producer for the input topic that outlasts Kafka's outages. After any failure its thread starts
// afresh, which also cures a fatal error, a lost topic or a new limit.
#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "process/lock.h"
#include "queue/kafka/output.h"
#include "queue/kafka/producer.h"
#include "queue/kafka/sides.h"
#include "queue/kafka/topics.h"
#include "report/wrapper.h"

enum { FIRST_CONNECT_MS = 2000, DELIVER_MS = 3000, RETRY_MS = 1000, POLL_MS = 50 };
enum { PATIENT_CONNECT_MS = 10000, PATIENT_DELIVER_MS = 60000 };

typedef struct {
    cm_submitter submitter;
    cm_kafka kafka;
    cm_stop *closing;
    bool is_patient;
    int deliver_ms;
    int64_t started_ms;
    pthread_t thread;
    atomic_bool is_connected, is_refused, drops_sessions;
    pthread_rwlock_t producer_lock; // Written only to swap the producer.
    cm_producer *producer;
    pthread_mutex_t batches_lock;
} submitter;

typedef struct send_batch send_batch;

typedef struct {
    send_batch *batch;
    rd_kafka_resp_err_t error;
    cm_topic topic;
} receipt;

// The sender may give up before the delivery reports come, so the last of them frees it.
struct send_batch {
    size_t holders;
    pthread_cond_t settled;
    receipt receipts[];
};

static void release(send_batch *batch) {
    if (--batch->holders == 1)
        pthread_cond_signal(&batch->settled);
    if (batch->holders)
        return;
    free(batch);
}

static void disconnect(submitter *self, const char *cause) {
    if (atomic_exchange(&self->is_connected, false) && !self->is_patient)
        cm_log(CM_LOG_WARNING, "Kafka does not take reports, so they go to the spool: %s", cause);
}

// Crashes must go on without sessions.
static rd_kafka_resp_err_t unless_sessions_are_denied(submitter *self, const receipt *one,
                                                      rd_kafka_resp_err_t error) {
    if (one->topic != CM_TOPIC_SESSIONS || error != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return error;
    if (!atomic_exchange(&self->drops_sessions, true))
        cm_log(CM_LOG_WARNING, "sessions are not counted: we lack the right to write to %s",
               self->kafka.topics[CM_TOPIC_SESSIONS]);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *report, void *context) {
    (void)client;
    submitter *self = context;
    receipt *one = report->_private;
    rd_kafka_resp_err_t error = unless_sessions_are_denied(self, one, report->err);
    self->is_refused = error != RD_KAFKA_RESP_ERR_NO_ERROR;
    if (error && !cm_kafka_is_too_large(error))
        disconnect(self, rd_kafka_err2str(error));
    CM_LOCK(&self->batches_lock);
    one->error = error;
    release(one->batch);
}

static void set_producer(submitter *self, cm_producer *producer) {
    pthread_rwlock_wrlock(&self->producer_lock);
    self->producer = producer;
    pthread_rwlock_unlock(&self->producer_lock);
}

static cm_producer *create_producer(submitter *self, cm_error *err) {
    const cm_producer_plan plan = {.timeout_ms = 2 * self->deliver_ms,
                                   .on_delivery = on_delivery,
                                   .context = self,
                                   .is_prompt = true};
    return cm_producer_create(&self->kafka, &plan, err);
}

static bool connect_producer(submitter *self, int64_t timeout_ms, cm_error *err) {
    if (!cm_topics_prepare(&self->kafka, CM_TOPIC_BIT(CM_TOPIC_RAW), timeout_ms, err))
        return false;
    if (!self->is_patient)
        cm_topics_try_to_create(&self->kafka, CM_TOPIC_SESSIONS, "sessions are not counted");
    self->drops_sessions = !cm_topics_has(&self->kafka, CM_TOPIC_SESSIONS);
    set_producer(self, create_producer(self, err));
    self->is_connected = self->producer != NULL;
    return self->is_connected;
}

static void serve_until_failure(submitter *self) {
    cm_producer *producer = self->producer;
    cm_error err;
    if (!self->is_patient)
        cm_log(CM_LOG_INFO, "sending reports to %s", self->kafka.topics[CM_TOPIC_RAW]);
    while (self->is_connected && !cm_stop_is_requested(self->closing)) {
        cm_producer_poll(producer, POLL_MS);
        if (!cm_producer_check(producer, &err))
            disconnect(self, err.text);
    }
    cm_producer_purge(producer); // This frees the senders that wait for room.
    set_producer(self, NULL);
    cm_producer_purge(producer);
    cm_producer_destroy(producer);
}

static void *stay_connected(void *context) {
    submitter *self = context;
    do {
        cm_error err;
        if (self->producer || connect_producer(self, 0, &err))
            serve_until_failure(self);
        else if (!cm_stop_is_requested(self->closing))
            cm_log(CM_LOG_WARNING, "%s", err.text);
    } while (!cm_stop_wait(self->closing, RETRY_MS));
    return NULL;
}

static rd_kafka_resp_err_t send_message(submitter *self, const cm_raw_report *report, cm_str value,
                                        receipt *token) {
    CM_SCOPED(cm_buf) key = {0};
    cm_add_crash_key(&report->origin, &key);
    const cm_outgoing message = {self->kafka.topics[report->topic], cm_buf_str(&key), value,
                                 .token = token};
    pthread_rwlock_rdlock(&self->producer_lock);
    rd_kafka_resp_err_t error = self->is_connected && self->producer
                                    ? cm_producer_send(self->producer, &message)
                                    : RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
    pthread_rwlock_unlock(&self->producer_lock);
    return error;
}

static bool wrap(const submitter *self, const cm_raw_report *report, bool as_reference,
                 cm_buf *value, cm_error *err) {
    if (!as_reference) {
        if (report->topic == CM_TOPIC_RAW)
            cm_wrapper_write(&report->origin, (cm_str){0}, value);
        cm_buf_add_str(value, report->body);
        return true;
    }
    if (!self->kafka.config.store)
        return cm_fail(err, CM_TOO_LARGE,
                       "at %zu bytes the report is too large for %s; give --store to send it by "
                       "way of the store",
                       report->body.size, self->kafka.topics[CM_TOPIC_RAW]);
    return cm_refer_to_store(self->kafka.config.store, report, value, err);
}

static void note_result(rd_kafka_resp_err_t error, cm_error *err) {
    if (error)
        cm_error_set(err, cm_kafka_is_too_large(error) ? CM_TOO_LARGE : CM_UNAVAILABLE,
                     "not delivered: %s", rd_kafka_err2str(error));
    else
        err->code = CM_OK;
}

// The first round sends every report. The second sends references to those that were too large.
static void send_round(submitter *self, const cm_raw_report *reports, size_t count,
                       bool as_references, cm_error *errors) {
    send_batch *batch = cm_alloc(1, sizeof *batch + count * sizeof *batch->receipts);
    batch->holders = 1 + count;
    pthread_cond_init(&batch->settled, NULL);
    size_t unsent = count;
    for (size_t i = 0; i < count; i++) {
        CM_SCOPED(cm_buf) value = {0};
        bool is_due = !as_references || errors[i].code == CM_TOO_LARGE;
        if (reports[i].topic == CM_TOPIC_SESSIONS && self->drops_sessions) {
            errors[i].code = CM_OK;
            continue;
        }
        if (!is_due || !wrap(self, &reports[i], as_references, &value, &errors[i]))
            continue;
        receipt *one = &batch->receipts[i];
        *one = (receipt){batch, RD_KAFKA_RESP_ERR__TIMED_OUT, reports[i].topic};
        rd_kafka_resp_err_t error = send_message(self, &reports[i], cm_buf_str(&value), one);
        if (error)
            one->error = unless_sessions_are_denied(self, one, error);
        else
            unsent--;
    }
    int64_t end_ms = cm_clock_ms() + self->deliver_ms;
    const struct timespec end = {end_ms / 1000, end_ms % 1000 * 1000000};
    pthread_mutex_lock(&self->batches_lock);
    batch->holders -= unsent;
    bool is_late = false;
    while (batch->holders > 1 && !is_late)
        is_late =
            pthread_cond_clockwait(&batch->settled, &self->batches_lock, CLOCK_MONOTONIC, &end);
    for (size_t i = 0; i < count; i++)
        if (batch->receipts[i].batch)
            note_result(batch->receipts[i].error, &errors[i]);
    release(batch);
    pthread_mutex_unlock(&self->batches_lock);
    if (is_late)
        disconnect(self, "it is silent");
}

static void submit(cm_submitter *side, const cm_raw_report *reports, size_t count,
                   cm_error *errors) {
    submitter *self = (submitter *)side;
    int64_t connect_by_ms =
        self->is_patient ? cm_clock_ms() + PATIENT_CONNECT_MS : self->started_ms + FIRST_CONNECT_MS;
    while (!self->is_connected && cm_clock_ms() < connect_by_ms)
        cm_clock_sleep_ms(10);
    send_round(self, reports, count, false, errors);
    send_round(self, reports, count, true, errors);
}

static cm_submitter_state state(cm_submitter *side) {
    submitter *self = (submitter *)side;
    if (!self->is_connected)
        return CM_SUBMITTER_AWAY;
    return self->is_refused ? CM_SUBMITTER_REFUSED : CM_SUBMITTER_READY;
}

static void close_submitter(cm_submitter *side) {
    submitter *self = (submitter *)side;
    cm_stop_request(self->closing);
    pthread_join(self->thread, NULL);
    cm_stop_destroy(self->closing);
    free(self);
}

// Only wrong settings fail.
static bool try_settings(submitter *self, cm_error *err) {
    cm_producer *trial = create_producer(self, err);
    bool ok = trial != NULL;
    cm_producer_destroy(trial);
    return ok;
}

cm_submitter *cm_kafka_open_submitter(cm_queue *queue, bool is_patient, cm_error *err) {
    submitter *self = cm_alloc(1, sizeof *self);
    *self = (submitter){.submitter = {submit, state, close_submitter},
                        .closing = cm_stop_create(NULL),
                        .is_patient = is_patient,
                        .deliver_ms = is_patient ? PATIENT_DELIVER_MS : DELIVER_MS,
                        .started_ms = cm_clock_ms(),
                        .producer_lock = PTHREAD_RWLOCK_INITIALIZER,
                        .batches_lock = PTHREAD_MUTEX_INITIALIZER};
    self->kafka = cm_kafka_of(queue, self->closing);
    if (is_patient ? connect_producer(self, PATIENT_CONNECT_MS, err) : try_settings(self, err)) {
        self->thread = cm_thread_start(stay_connected, self);
        return &self->submitter;
    }
    cm_stop_destroy(self->closing);
    free(self);
    return NULL;
}
