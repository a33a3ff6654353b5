#include "kafka/publisher.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/stop.h"
#include "report/report.h"
#include "report/wrapper.h"

// One message on its way, with what is needed to send something else if it proves too large.
typedef struct errand {
    struct errand *next;
    cm_batch *batch;
    const rd_kafka_message_t *input;
    cm_topic topic;
    cm_failure failure;
    char signature_id[CM_SIGNATURE_ID_DIGITS + 1];
    bool is_reference;
    cm_buf key;
    cm_error *refusal;
} errand;

struct cm_publisher {
    const cm_topics *topics;
    cm_store *store;
    rd_kafka_t *producer;
    pthread_t courier;
    _Atomic bool is_closing;
    pthread_mutex_t lock;
    errand *too_large;
    cm_error fault;
    cm_counter *events[CM_TOPIC_COUNT], *failures[CM_FAILURE_COUNT];
};

static void end_errand(errand *job, bool ok) {
    cm_batch_release(job->batch, ok);
    cm_buf_deinit(&job->key);
    free(job->refusal);
    free(job);
}

static void conclude(cm_publisher *publisher, errand *job, rd_kafka_resp_err_t error) {
    if (!error) {
        if (publisher->events[job->topic])
            (*publisher->events[job->topic])++;
        if (job->topic == CM_TOPIC_UNSYMBOLICATED)
            (*publisher->failures[job->failure])++;
        end_errand(job, true);
        return;
    }
    bool has_fallback = cm_kafka_is_too_large(error) && !job->is_reference;
    pthread_mutex_lock(&publisher->lock);
    if (has_fallback) {
        job->next = publisher->too_large;
        publisher->too_large = job;
    } else if (!publisher->fault.code) {
        cm_error_set(&publisher->fault, CM_UNAVAILABLE, "cannot write to %s: %s",
                     publisher->topics->names[job->topic], rd_kafka_err2str(error));
    }
    pthread_mutex_unlock(&publisher->lock);
    if (!has_fallback) {
        cm_stop_request();
        end_errand(job, false);
    }
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *publisher) {
    (void)producer;
    conclude(publisher, message->_private, message->err);
}

static void dispatch(cm_publisher *publisher, errand *job, cm_str key, cm_str value,
                     rd_kafka_headers_t *headers) {
    rd_kafka_resp_err_t error =
        cm_kafka_produce(publisher->producer, &(cm_outgoing){publisher->topics->names[job->topic],
                                                             key, value, headers, NULL, job});
    if (error)
        conclude(publisher, job, error);
}

static void add_header(rd_kafka_headers_t *headers, const char *name, const char *value) {
    rd_kafka_header_add(headers, name, -1, value, -1);
}

static void reject(cm_publisher *publisher, errand *job, cm_str value) {
    const rd_kafka_message_t *input = job->input;
    CM_SCOPED(cm_buf) text = {0};
    rd_kafka_headers_t *headers = cm_kafka_headers("");
    add_header(headers, "error-code", cm_code_name(job->refusal->code));
    cm_text_add_printable(&text, cm_str_of(job->refusal->text));
    add_header(headers, "error-message", cm_buf_cstr(&text));
    text.size = 0;
    cm_buf_printf(&text, "%s/%d/%" PRId64, rd_kafka_topic_name(input->rkt), input->partition,
                  input->offset);
    add_header(headers, "source", cm_buf_cstr(&text));
    job->topic = CM_TOPIC_REJECTED;
    cm_str key = {input->key,
                  job->is_reference ? CM_MIN(input->key_len, CM_MAX_NAME_BYTES) : input->key_len};
    dispatch(publisher, job, key, value, headers);
}

// The wrapper's own fields stay in the message, and only the report goes to the store.
static bool refer_to_store(cm_publisher *publisher, cm_str original, cm_buf *reference,
                           cm_error *err) {
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    cm_wrapper wrapper = {0};
    cm_store_key ref;
    cm_str plain = original;
    if (cm_report_unpack(&plain, &arena, err) && cm_wrapper_probe(plain) &&
        cm_wrapper_take(json, &plain, &arena, &wrapper, err) && wrapper.is_present)
        original = plain;
    if (!cm_store_put_report(publisher->store, original, &ref, err))
        return false;
    cm_wrapper_write(&wrapper.origin, cm_str_of(ref.text), reference);
    return true;
}

static void send_something_smaller(cm_publisher *publisher, errand *job) {
    const char *topic = publisher->topics->names[job->topic];
    cm_error err;
    if (job->topic == CM_TOPIC_GROUPED || job->topic == CM_TOPIC_UNSYMBOLICATED) {
        job->refusal = cm_alloc(1, sizeof *job->refusal);
        cm_error_set(job->refusal, CM_TOO_LARGE,
                     "the result is too large for %s; lower --max-result-bytes", topic);
        reject(publisher, job, cm_kafka_value(job->input));
        return;
    }
    CM_SCOPED(cm_buf) reference = {0};
    job->is_reference = true;
    bool is_stored = refer_to_store(publisher, cm_kafka_value(job->input), &reference, &err);
    if (!is_stored)
        cm_log(CM_LOG_ERROR,
               "%s/%d/%" PRId64 " is too large for %s, and the store did not take it: %s",
               rd_kafka_topic_name(job->input->rkt), job->input->partition, job->input->offset,
               topic, err.text);
    if (job->topic == CM_TOPIC_REJECTED)
        reject(publisher, job, cm_buf_str(&reference));
    else if (is_stored)
        dispatch(publisher, job, cm_buf_str(&job->key), cm_buf_str(&reference),
                 cm_kafka_headers(job->signature_id));
    else if (job->topic == CM_TOPIC_WAITING)
        conclude(publisher, job, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
    else // Its result is published. Only the chance to reprocess it is gone.
        end_errand(job, true);
}

static void *serve_deliveries(void *context) {
    cm_publisher *publisher = context;
    while (!publisher->is_closing) {
        rd_kafka_poll(publisher->producer, 50);
        pthread_mutex_lock(&publisher->lock);
        errand *job = publisher->too_large;
        publisher->too_large = NULL;
        pthread_mutex_unlock(&publisher->lock);
        for (errand *next; job; job = next) {
            next = job->next;
            send_something_smaller(publisher, job);
        }
    }
    return NULL;
}

static void make_counters(cm_publisher *publisher) {
    static const char *const outcomes[CM_TOPIC_COUNT] = {[CM_TOPIC_GROUPED] = "cluster",
                                                         [CM_TOPIC_UNSYMBOLICATED] =
                                                             "symbolication_failure",
                                                         [CM_TOPIC_REJECTED] = "rejected"};
    for (cm_topic topic = 0; topic < CM_TOPIC_COUNT; topic++)
        if (outcomes[topic])
            publisher->events[topic] =
                cm_metrics_counter("Reports whose outcome the broker has.",
                                   "crashmill_events_total{outcome=\"%s\"}", outcomes[topic]);
    for (cm_failure failure = CM_FAILURE_NONE + 1; failure < CM_FAILURE_COUNT; failure++)
        publisher->failures[failure] =
            cm_metrics_counter("Results in the failure bucket.",
                               "crashmill_failures_total{reason=\"%s\"}", cm_failure_name(failure));
}

cm_publisher *cm_publisher_create(const cm_arguments *args, const cm_topics *topics,
                                  cm_store *store, cm_error *err) {
    cm_publisher *publisher = cm_alloc(1, sizeof *publisher);
    publisher->topics = topics;
    publisher->store = store;
    publisher->producer =
        cm_kafka_create_producer(args,
                                 &(cm_producer_plan){.largest_message = topics->largest_message,
                                                     .on_delivery = on_delivery,
                                                     .context = publisher},
                                 err);
    if (!publisher->producer) {
        free(publisher);
        return NULL;
    }
    make_counters(publisher);
    pthread_mutex_init(&publisher->lock, NULL);
    publisher->courier = cm_thread_start(serve_deliveries, publisher);
    return publisher;
}

void cm_publisher_destroy(cm_publisher *publisher) {
    if (!publisher)
        return;
    publisher->is_closing = true;
    pthread_join(publisher->courier, NULL);
    rd_kafka_destroy(publisher->producer);
    pthread_mutex_destroy(&publisher->lock);
    free(publisher);
}

static errand *new_errand(cm_batch *batch, size_t index, cm_topic topic,
                          const cm_outcome *outcome) {
    errand *job = cm_alloc(1, sizeof *job);
    *job = (errand){.batch = batch, .input = batch->messages[index], .topic = topic};
    cm_batch_hold(batch);
    if (outcome->refusal)
        job->refusal = memcpy(cm_alloc(1, sizeof(cm_error)), outcome->refusal, sizeof(cm_error));
    else
        cm_kafka_add_key(outcome->crash->origin.project, outcome->crash->origin.id, &job->key);
    if (outcome->verdict) {
        job->failure = outcome->verdict->failure;
        memcpy(job->signature_id, outcome->verdict->signature_id, sizeof job->signature_id);
    }
    return job;
}

void cm_publish(cm_publisher *publisher, cm_batch *batch, size_t index, const cm_outcome *outcome) {
    cm_str original = cm_kafka_value(batch->messages[index]);
    if (outcome->refusal) {
        reject(publisher, new_errand(batch, index, CM_TOPIC_REJECTED, outcome), original);
        return;
    }
    const cm_verdict *verdict = outcome->verdict;
    if (outcome->is_waiting || verdict->failure || verdict->provisional) {
        errand *job = new_errand(
            batch, index, outcome->is_waiting ? CM_TOPIC_WAITING : CM_TOPIC_PENDING, outcome);
        dispatch(publisher, job, cm_buf_str(&job->key), original,
                 cm_kafka_headers(job->signature_id));
    }
    if (!outcome->is_waiting) {
        errand *job = new_errand(
            batch, index, verdict->failure ? CM_TOPIC_UNSYMBOLICATED : CM_TOPIC_GROUPED, outcome);
        dispatch(publisher, job, cm_buf_str(&job->key), outcome->result,
                 cm_kafka_headers(job->signature_id));
    }
}

bool cm_publisher_check(cm_publisher *publisher, cm_error *err) {
    pthread_mutex_lock(&publisher->lock);
    *err = publisher->fault;
    pthread_mutex_unlock(&publisher->lock);
    return err->code == CM_OK;
}
