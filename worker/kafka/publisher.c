#include "kafka/publisher.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/stop.h"
#include "kafka/consumer.h"
#include "report/report.h"
#include "report/wrapper.h"

enum { WAIT_FOR_STORE_MS = 120000, RETRY_MS = 500, LARGE_RESULT_BYTES = 16 * 1024 };

// One message on its way, with what is needed to send something else if it proves too large.
typedef struct errand {
    struct errand *next;
    cm_batch *batch;
    size_t index;
    const rd_kafka_message_t *input;
    cm_destination to;
    char signature_id[CM_SIGNATURE_ID_DIGITS + 1];
    bool is_reference, is_poison;
    cm_buf key, value; // The second only where a result was too large to be worth copying.
    cm_error *refusal;
} errand;

struct cm_publisher {
    const cm_topics *topics;
    cm_store *store;
    rd_kafka_t *producer; // NULL with transactions.
    size_t largest_message;
    pthread_t courier;
    _Atomic bool is_closing;
    pthread_mutex_t lock;
    errand *too_large;
    int64_t store_fails_since_ms, retry_at_ms; // The courier's. The first is 0 while it works.
    cm_error fault;
    cm_counter *not_kept;
};

static void end_errand(errand *job, bool ok) {
    cm_batch_release(job->batch, ok);
    cm_buf_deinit(&job->key);
    cm_buf_deinit(&job->value);
    free(job->refusal);
    free(job);
}

static void leave_to_courier(cm_publisher *publisher, errand *job) {
    pthread_mutex_lock(&publisher->lock);
    job->next = publisher->too_large;
    publisher->too_large = job;
    pthread_mutex_unlock(&publisher->lock);
}

static void conclude(cm_publisher *publisher, errand *job, rd_kafka_resp_err_t error) {
    if (!error) {
        cm_outcomes_count(&job->to, job->input);
        end_errand(job, true);
        return;
    }
    if (cm_kafka_is_too_large(error) && !job->is_reference) {
        leave_to_courier(publisher, job);
        return;
    }
    pthread_mutex_lock(&publisher->lock);
    if (!publisher->fault.code)
        cm_error_set(&publisher->fault, CM_UNAVAILABLE, "cannot write to %s: %s",
                     publisher->topics->names[job->to.topic], rd_kafka_err2str(error));
    pthread_mutex_unlock(&publisher->lock);
    cm_stop_request();
    end_errand(job, false);
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *publisher) {
    (void)producer;
    conclude(publisher, message->_private, message->err);
}

// In a transaction one refused message would undo all the others, so its size is judged here.
static bool fits(const cm_publisher *publisher, const cm_outgoing *message) {
    enum { RECORD_OVERHEAD = 64, HEADER_OVERHEAD = 10 };
    size_t total = RECORD_OVERHEAD + message->key.size + message->value.size, size;
    const char *name;
    const void *value;
    for (size_t i = 0; !rd_kafka_header_get_all(message->headers, i, &name, &value, &size); i++)
        total += HEADER_OVERHEAD + strlen(name) + size;
    return total <= publisher->largest_message;
}

static void dispatch(cm_publisher *publisher, errand *job, cm_str key, cm_str value,
                     rd_kafka_headers_t *headers) {
    cm_outgoing message = {publisher->topics->names[job->to.topic], key, value, .headers = headers};
    if (publisher->producer) {
        message.errand = job;
        message.outlasts_delivery = value.size && value.data == job->value.data;
        rd_kafka_resp_err_t error = cm_kafka_produce(publisher->producer, &message);
        if (error)
            conclude(publisher, job, error);
    } else if (fits(publisher, &message)) {
        cm_batch_add_output(job->batch, job->index, &job->to, &message);
        end_errand(job, true);
    } else {
        rd_kafka_headers_destroy(headers);
        conclude(publisher, job, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
    }
}

static void add_header(rd_kafka_headers_t *headers, const char *name, const char *value) {
    rd_kafka_header_add(headers, name, -1, value, -1);
}

static void reject(cm_publisher *publisher, errand *job, cm_str value) {
    const rd_kafka_message_t *input = job->input;
    CM_SCOPED(cm_buf) text = {0};
    rd_kafka_headers_t *headers = cm_kafka_headers("");
    job->to.refusal = job->is_poison ? CM_POISON : cm_code_name(job->refusal->code);
    add_header(headers, "error-code", job->to.refusal);
    cm_text_add_printable(&text, cm_str_of(job->refusal->text));
    add_header(headers, "error-message", cm_buf_cstr(&text));
    text.size = 0;
    cm_buf_printf(&text, "%s/%d/%" PRId64, rd_kafka_topic_name(input->rkt), input->partition,
                  input->offset);
    add_header(headers, "source", cm_buf_cstr(&text));
    job->to.topic = CM_TOPIC_REJECTED;
    cm_str key = {input->key,
                  job->is_reference ? CM_MIN(input->key_len, CM_MAX_NAME_BYTES) : input->key_len};
    dispatch(publisher, job, key, value, headers);
}

// The wrapper's own fields stay in the message, and only the report goes to the store.
static bool refer_to_store(cm_publisher *publisher, const errand *job, cm_buf *reference,
                           cm_error *err) {
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    cm_wrapper wrapper = {0};
    cm_store_key ref;
    cm_str original = cm_kafka_value(job->input), plain = original;
    if (!job->is_poison && cm_report_unpack(&plain, &arena, err) && cm_wrapper_probe(plain) &&
        cm_wrapper_take(json, &plain, &arena, &wrapper, err) && wrapper.is_present)
        original = plain;
    if (!cm_store_put_report(publisher->store, original, &ref, err))
        return false;
    cm_wrapper_write(&wrapper.origin, cm_str_of(ref.text), reference);
    return true;
}

// A store that is full or silent may recover. One that is read-only will not.
static bool waits_for_store(cm_publisher *publisher, const cm_error *err) {
    cm_str cause = cm_str_of(err->text);
    if (!err->is_silence && !cm_str_holds(cause, strerror(ENOSPC)) &&
        !cm_str_holds(cause, strerror(EDQUOT)))
        return false;
    int64_t now = cm_clock_ms();
    if (!publisher->store_fails_since_ms) {
        cm_log(CM_LOG_WARNING, "waiting to store a large report: %s", err->text);
        publisher->store_fails_since_ms = now;
    }
    if (now - publisher->store_fails_since_ms > WAIT_FOR_STORE_MS)
        return false;
    publisher->retry_at_ms = now + RETRY_MS;
    return true;
}

static void send_something_smaller(cm_publisher *publisher, errand *job) {
    const char *topic = publisher->topics->names[job->to.topic];
    cm_error err;
    if (job->to.topic == CM_TOPIC_GROUPED || job->to.topic == CM_TOPIC_UNSYMBOLICATED ||
        job->to.topic == CM_TOPIC_PROFILES) {
        job->refusal = cm_alloc(1, sizeof *job->refusal);
        cm_error_set(job->refusal, CM_TOO_LARGE,
                     "the result is too large for %s; lower --max-result-bytes", topic);
        reject(publisher, job, cm_kafka_value(job->input));
        return;
    }
    CM_SCOPED(cm_buf) reference = {0};
    bool is_stored = refer_to_store(publisher, job, &reference, &err);
    if (is_stored) {
        publisher->store_fails_since_ms = 0;
    } else if (waits_for_store(publisher, &err)) {
        if (cm_stop_is_requested())
            end_errand(job, false);
        else
            leave_to_courier(publisher, job);
        return;
    }
    job->is_reference = true;
    *publisher->not_kept += !is_stored;
    if (!is_stored)
        cm_log(CM_LOG_ERROR,
               "%s/%d/%" PRId64 " is too large for %s, and the store did not take it: %s",
               rd_kafka_topic_name(job->input->rkt), job->input->partition, job->input->offset,
               topic, err.text);
    if (job->to.topic == CM_TOPIC_REJECTED)
        reject(publisher, job, cm_buf_str(&reference));
    else if (is_stored)
        dispatch(publisher, job, cm_buf_str(&job->key), cm_buf_str(&reference),
                 cm_kafka_headers(job->signature_id));
    else if (job->to.topic == CM_TOPIC_WAITING)
        conclude(publisher, job, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
    else // Its result is published. Only the chance to reprocess it is gone.
        end_errand(job, true);
}

static void *serve_deliveries(void *context) {
    cm_publisher *publisher = context;
    while (!publisher->is_closing) {
        if (publisher->producer)
            rd_kafka_poll(publisher->producer, 50);
        else
            cm_clock_sleep_ms(10);
        if (cm_clock_ms() < publisher->retry_at_ms)
            continue;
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
    publisher->largest_message = cm_kafka_number(publisher->producer, "message.max.bytes");
    if (cm_flag_is_set(args, &cm_flag_exactly_once)) {
        rd_kafka_destroy(publisher->producer);
        publisher->producer = NULL;
    }
    publisher->not_kept =
        cm_metrics_counter("Reports too large for a topic that the store did not take either.",
                           "crashmill_reports_not_kept_total");
    cm_outcomes_init();
    pthread_mutex_init(&publisher->lock, NULL);
    publisher->courier = cm_thread_start(serve_deliveries, publisher);
    return publisher;
}

void cm_publisher_destroy(cm_publisher *publisher) {
    if (!publisher)
        return;
    publisher->is_closing = true;
    pthread_join(publisher->courier, NULL);
    if (publisher->producer)
        rd_kafka_destroy(publisher->producer);
    pthread_mutex_destroy(&publisher->lock);
    free(publisher);
}

static errand *new_errand(cm_batch *batch, size_t index, cm_topic topic,
                          const cm_outcome *outcome) {
    errand *job = cm_alloc(1, sizeof *job);
    *job = (errand){
        .batch = batch, .index = index, .input = batch->messages[index], .to.topic = topic};
    cm_batch_hold(batch);
    if (topic == CM_TOPIC_REJECTED)
        job->refusal = memcpy(cm_alloc(1, sizeof(cm_error)), outcome->refusal, sizeof(cm_error));
    else if (topic == CM_TOPIC_PROFILES)
        cm_buf_add_str(&job->key, outcome->crash->origin.id);
    else
        cm_kafka_add_key(outcome->crash->origin.project, outcome->crash->origin.id, &job->key);
    if (outcome->verdict) {
        job->to.failure = outcome->verdict->failure;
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
        cm_topic topic = outcome->crash->profile ? CM_TOPIC_PROFILES
                         : verdict->failure      ? CM_TOPIC_UNSYMBOLICATED
                                                 : CM_TOPIC_GROUPED;
        errand *job = new_errand(batch, index, topic, outcome);
        cm_str result = outcome->result;
        if (publisher->producer && result.size >= LARGE_RESULT_BYTES)
            result = cm_buf_move(outcome->holder, &job->value);
        dispatch(publisher, job, cm_buf_str(&job->key), result,
                 cm_kafka_headers(job->signature_id));
    }
}

void cm_publish_poison(cm_publisher *publisher, cm_batch *batch, size_t index,
                       const cm_error *cause) {
    errand *job = new_errand(batch, index, CM_TOPIC_REJECTED, &(cm_outcome){.refusal = cause});
    job->is_poison = true;
    reject(publisher, job, cm_kafka_value(job->input));
}

bool cm_publisher_check(cm_publisher *publisher, cm_error *err) {
    pthread_mutex_lock(&publisher->lock);
    *err = publisher->fault;
    pthread_mutex_unlock(&publisher->lock);
    return err->code == CM_OK;
}
