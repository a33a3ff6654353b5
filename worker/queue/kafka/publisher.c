#include "queue/kafka/publisher.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "process/lock.h"
#include "queue/delivery_metrics.h"
#include "queue/kafka/inflight.h"
#include "queue/kafka/output.h"
#include "queue/kafka/producer.h"

enum { POLL_MS = 50, RETRY_MS = 500 };

struct cm_publisher {
    const cm_kafka *kafka;
    cm_fault *fault;
    cm_producer *producer;
    pthread_t thread;
    _Atomic bool is_closing;
    pthread_mutex_t lock; // For the list.
    cm_output *too_large;
    bool is_waiting_for_store;
};

static void finish(cm_output *output, bool ok) {
    cm_batch *batch = output->batch;
    cm_output_destroy(output);
    cm_batch_release(batch, ok);
}

static void fail(cm_publisher *publisher, cm_output *output, const cm_error *cause) {
    cm_fault_set(publisher->fault, cause);
    finish(output, false);
}

// Making it smaller may wait for the store, so that is left to the publisher's own thread.
static void set_aside(cm_publisher *publisher, cm_output *output) {
    CM_LOCK(&publisher->lock);
    output->next = publisher->too_large;
    publisher->too_large = output;
}

static void conclude(cm_publisher *publisher, cm_output *output, rd_kafka_resp_err_t error) {
    if (!error) {
        cm_delivery_metrics_count(output);
        finish(output, true);
    } else if (cm_kafka_is_too_large(error)) {
        set_aside(publisher, output);
    } else {
        cm_error cause;
        cm_error_set(&cause, CM_UNAVAILABLE, "cannot write to %s: %s",
                     publisher->kafka->topics[output->topic], rd_kafka_err2str(error));
        fail(publisher, output, &cause);
    }
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *report, void *publisher) {
    (void)client;
    conclude(publisher, report->_private, report->err);
}

static void send_output(cm_publisher *publisher, cm_output *output) {
    cm_outgoing message = cm_output_message(output, publisher->kafka);
    rd_kafka_resp_err_t error = cm_producer_send(publisher->producer, &message);
    if (error)
        conclude(publisher, output, error);
}

static void send_smaller(cm_publisher *publisher, cm_output *output) {
    cm_error err;
    bool is_smaller = cm_output_shrink(output, publisher->kafka, &err);
    bool must_wait = !is_smaller && err.code != CM_DENIED;
    if (must_wait && !publisher->is_waiting_for_store)
        cm_log(CM_LOG_WARNING, "waiting to try again: %s", err.text);
    publisher->is_waiting_for_store = must_wait;
    if (is_smaller && output->is_dropped)
        finish(output, true);
    else if (is_smaller)
        send_output(publisher, output);
    else if (!must_wait)
        fail(publisher, output, &err);
    else if (cm_stop_is_requested(publisher->kafka->stop))
        finish(output, false);
    else
        set_aside(publisher, output);
}

static void *serve_deliveries(void *context) {
    cm_publisher *publisher = context;
    for (int64_t retry_at_ms = 0; !publisher->is_closing;) {
        cm_producer_poll(publisher->producer, POLL_MS);
        if (cm_clock_ms() < retry_at_ms)
            continue;
        pthread_mutex_lock(&publisher->lock);
        cm_output *output = publisher->too_large;
        publisher->too_large = NULL;
        pthread_mutex_unlock(&publisher->lock);
        for (cm_output *next; output; output = next) {
            next = output->next;
            send_smaller(publisher, output);
        }
        retry_at_ms = publisher->is_waiting_for_store ? cm_clock_ms() + RETRY_MS : 0;
    }
    return NULL;
}

cm_publisher *cm_publisher_create(const cm_kafka *kafka, cm_fault *fault, cm_error *err) {
    cm_publisher *publisher = cm_alloc(1, sizeof *publisher);
    *publisher = (cm_publisher){kafka, fault, .lock = PTHREAD_MUTEX_INITIALIZER};
    const cm_producer_plan plan = {.on_delivery = on_delivery, .context = publisher};
    publisher->producer = cm_producer_create(kafka, &plan, err);
    if (!publisher->producer) {
        free(publisher);
        return NULL;
    }
    publisher->thread = cm_thread_start(serve_deliveries, publisher);
    return publisher;
}

void cm_publisher_destroy(cm_publisher *publisher) {
    if (!publisher)
        return;
    publisher->is_closing = true;
    pthread_join(publisher->thread, NULL);
    cm_producer_destroy(publisher->producer);
    free(publisher);
}

void cm_publisher_send(cm_publisher *publisher, cm_output *output) {
    cm_batch_hold(output->batch);
    send_output(publisher, output);
}
