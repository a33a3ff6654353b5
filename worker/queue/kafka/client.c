#include "queue/kafka/client.h"

#include <stdatomic.h>
#include <stdio.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

cm_kafka cm_kafka_of(const cm_queue *queue, const cm_stop *stop) {
    cm_kafka copy = *(const cm_kafka *)queue;
    copy.stop = stop;
    return copy;
}

void cm_fault_set(cm_fault *fault, const cm_error *cause) {
    if (!atomic_exchange(&fault->is_set, true))
        fault->cause = *cause;
    cm_stop_request(fault->stop);
}

static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *text) {
    enum { QUIET_MS = 5000 };
    static _Atomic int64_t quiet_until;
    (void)client;
    // Properties go to both clients, so each is bound to be told of some that are not for it.
    if (strcmp(facility, "CONFWARN") == 0 || strcmp(facility, "GETPID") == 0 ||
        (level > LOG_WARNING && level != LOG_DEBUG))
        return;
    if (strcmp(facility, "FAIL") == 0) { // Each attempt to connect says the same.
        if (cm_clock_ms() < quiet_until)
            return;
        quiet_until = cm_clock_ms() + QUIET_MS;
    }
    cm_log(level == LOG_DEBUG ? CM_LOG_INFO : CM_LOG_WARNING, "Kafka: %s", text);
}

// librdkafka logs these too, and recovers by itself. Fatal ones surface where it is next used.
static void on_error(rd_kafka_t *client, int error, const char *text, void *context) {
    (void)client;
    (void)error;
    (void)text;
    (void)context;
}

static bool set_property(rd_kafka_conf_t *conf, rd_kafka_type_t type, const char *setting,
                         cm_error *err) {
    static const char *const ours[] = {"enable.auto.offset.store", "delivery.report.only.error",
                                       "transactional.id"};
    cm_str text = cm_str_of(setting), key = cm_str_trim(cm_str_head(text, cm_str_find(text, "=")));
    if (!cm_str_holds(text, "="))
        return cm_fail(err, CM_USAGE, "-X takes KEY=VALUE");
    bool is_producer = type == RD_KAFKA_PRODUCER;
    if (cm_str_starts(key, is_producer ? "consumer." : "producer.") ||
        (!is_producer && cm_str_is(key, "message.max.bytes")))
        return true;
    cm_str_eat(&key, is_producer ? "producer." : "consumer.");
    const char *value = strchr(setting, '=') + 1;
    for (size_t i = 0; i < CM_COUNT(ours); i++)
        if (cm_str_is(key, ours[i]) && strcmp(value, "false") != 0)
            return cm_fail(err, CM_USAGE, "-X %s cannot be set: crashes could be lost", ours[i]);
    char name[128], cause[256];
    snprintf(name, sizeof name, "%.*s", CM_STR_ARG(key));
    // Idempotence is our choice, not the user's, so it gives way.
    if (cm_str_ends(cm_str_of(name), "acks") && strcmp(value, "all") != 0 &&
        strcmp(value, "-1") != 0)
        rd_kafka_conf_set(conf, "enable.idempotence", "false", cause, sizeof cause);
    if (rd_kafka_conf_set(conf, name, value, cause, sizeof cause) != RD_KAFKA_CONF_OK)
        return cm_fail(err, CM_USAGE, "-X %s: %s (this is librdkafka %s)", name, cause,
                       rd_kafka_version_str());
    char acks[8] = "";
    rd_kafka_conf_get(conf, "request.required.acks", acks, &(size_t){sizeof acks});
    return strcmp(acks, "0") != 0 ||
           cm_fail(err, CM_USAGE,
                   "-X %s=0 cannot be set: with no answer from the broker, crashes could be lost",
                   name);
}

void cm_kafka_set(rd_kafka_conf_t *conf, const cm_property *properties) {
    char ignored[128];
    for (; properties->key; properties++)
        rd_kafka_conf_set(conf, properties->key, properties->value, ignored, sizeof ignored);
}

bool cm_kafka_is_chosen(const cm_kafka *kafka, const char *key, const char *value) {
    cm_texts settings = kafka->config.properties;
    bool is_chosen = false;
    for (size_t i = 0; i < settings.count; i++) {
        cm_str given = cm_str_of(settings.items[i]), name = cm_str_trim(cm_str_cut(&given, "="));
        cm_str_eat(&name, "consumer.");
        if (cm_str_is(name, key))
            is_chosen = cm_str_is_nocase(cm_str_trim(given), value);
    }
    return is_chosen;
}

rd_kafka_conf_t *cm_kafka_configure(const cm_kafka *kafka, rd_kafka_type_t type,
                                    const cm_property *defaults, cm_error *err) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    const cm_property shared[] = {{"bootstrap.servers", kafka->config.brokers},
                                  {"client.id", "crashmill"},
                                  {"socket.nagle.disable", "true"},
                                  {"reconnect.backoff.max.ms", "2000"},
                                  {0}};
    cm_kafka_set(conf, shared);
    cm_kafka_set(conf, defaults);
    cm_texts settings = kafka->config.properties;
    bool ok = true;
    for (size_t i = 0; i < settings.count && ok; i++)
        ok = set_property(conf, type, settings.items[i], err);
    if (!ok)
        rd_kafka_conf_destroy(conf);
    return ok ? conf : NULL;
}

rd_kafka_t *cm_kafka_create(rd_kafka_conf_t *conf, rd_kafka_type_t type, cm_error *err) {
    char cause[400];
    rd_kafka_t *client = conf ? rd_kafka_new(type, conf, cause, sizeof cause) : NULL;
    if (conf && !client) {
        rd_kafka_conf_destroy(conf);
        cm_error_set(err, CM_USAGE, "the Kafka settings do not work: %s", cause);
    }
    return client;
}

static void *destroy_consumer(void *consumer) {
    rd_kafka_destroy_flags(consumer, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    return NULL;
}

// librdkafka 2.0 never finishes destroying a consumer whose topic was deleted while it read.
void cm_kafka_destroy_consumer(rd_kafka_t *consumer) {
    enum { TIMEOUT_SECONDS = 3 };
    if (!consumer)
        return;
    pthread_t thread = cm_thread_start(destroy_consumer, consumer);
    struct timespec deadline = {.tv_sec = cm_clock_wall_us() / 1000000 + TIMEOUT_SECONDS};
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

size_t cm_kafka_number(rd_kafka_t *client, const char *property) {
    char text[24] = "";
    size_t size = sizeof text;
    rd_kafka_conf_get(rd_kafka_conf(client), property, text, &size);
    return strtoul(text, NULL, 10);
}

cm_message cm_kafka_message(rd_kafka_message_t *message) {
    int64_t time_ms = rd_kafka_message_timestamp(message, NULL);
    return (cm_message){cm_kafka_key(message), cm_kafka_value(message),
                        CM_MAX(time_ms, 0),    rd_kafka_topic_name(message->rkt),
                        message->partition,    message->offset,
                        .handle = message};
}

cm_str cm_kafka_header(const rd_kafka_message_t *message, const char *name) {
    rd_kafka_headers_t *headers;
    const void *value;
    size_t size;
    if (rd_kafka_message_headers(message, &headers) ||
        rd_kafka_header_get_last(headers, name, &value, &size))
        return (cm_str){0};
    return (cm_str){value, size};
}

cm_code cm_kafka_code_of(rd_kafka_resp_err_t error) {
    switch (error) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
        return CM_DENIED;
    default:
        return CM_UNAVAILABLE;
    }
}

// Setting the credentials to what they already are does nothing but wake the broker threads.
void cm_kafka_wake_fetchers(rd_kafka_t *consumer) {
    enum { FIXED_IN = 0x02020000 };
    char user[4096] = "", password[4096] = "";
    size_t user_size = sizeof user, password_size = sizeof password;
    if (rd_kafka_version() >= FIXED_IN)
        return;
    rd_kafka_conf_get(rd_kafka_conf(consumer), "sasl.username", user, &user_size);
    rd_kafka_conf_get(rd_kafka_conf(consumer), "sasl.password", password, &password_size);
    if (user_size <= sizeof user && password_size <= sizeof password)
        rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(consumer, user, password));
}

rd_kafka_t *cm_kafka_create_producer(const cm_kafka *kafka, const cm_producer_plan *plan,
                                     cm_error *err) {
    char largest[24], batch[24], timeout[24], transaction[24];
    snprintf(batch, sizeof batch, "%zu", plan->largest_batch);
    snprintf(largest, sizeof largest, "%zu", CM_MAX(kafka->largest_message, 1000));
    snprintf(timeout, sizeof timeout, "%d", plan->timeout_ms);
    snprintf(transaction, sizeof transaction, "%d", plan->transaction_ms);
    const cm_property defaults[] = {
        {"enable.idempotence", "true"},
        {"partitioner", "murmur2_random"}, // As Java's clients do.
        {"compression.type", "lz4"},       // Snappy costs the same, and none a quarter more CPU.
        // Each request costs the broker about as much as several results do.
        {"linger.ms", plan->is_prompt ? "2" : "30"},
        {"message.max.bytes", largest},
        {"message.copy.max.bytes", "4096"}, // Larger ones are compressed from where they lie.
        {"message.timeout.ms", timeout},
        {"queue.buffering.max.kbytes", "65536"},
        {plan->transactional_id ? "transactional.id" : NULL, plan->transactional_id},
        {plan->transaction_ms ? "transaction.timeout.ms" : NULL, transaction},
        {0},
    };
    rd_kafka_conf_t *conf = cm_kafka_configure(kafka, RD_KAFKA_PRODUCER, defaults, err);
    if (conf && plan->largest_batch)
        cm_kafka_set(conf, (cm_property[]){{"batch.size", batch}, {0}});
    if (conf && plan->on_delivery) {
        rd_kafka_conf_set_dr_msg_cb(conf, plan->on_delivery);
        rd_kafka_conf_set_opaque(conf, plan->context);
    }
    return cm_kafka_create(conf, RD_KAFKA_PRODUCER, err);
}

rd_kafka_resp_err_t cm_kafka_produce(rd_kafka_t *producer, const cm_outgoing *message) {
    rd_kafka_headers_t *headers = message->headers;
    const rd_kafka_vu_t parts[] = {
        {RD_KAFKA_VTYPE_TOPIC, .u.cstr = message->topic},
        {RD_KAFKA_VTYPE_PARTITION,
         .u.i32 = message->partition ? *message->partition : RD_KAFKA_PARTITION_UA},
        {RD_KAFKA_VTYPE_KEY, .u.mem = {(void *)message->key.data, message->key.size}},
        {RD_KAFKA_VTYPE_VALUE, .u.mem = {(void *)message->value.data, message->value.size}},
        {RD_KAFKA_VTYPE_MSGFLAGS, .u.i = message->outlasts_delivery ? 0 : RD_KAFKA_MSG_F_COPY},
        {RD_KAFKA_VTYPE_OPAQUE, .u.ptr = message->token},
        {RD_KAFKA_VTYPE_HEADERS, .u.headers = headers},
    };
    for (;;) {
        rd_kafka_error_t *error = rd_kafka_produceva(producer, parts, CM_COUNT(parts) - !headers);
        if (!error)
            return RD_KAFKA_RESP_ERR_NO_ERROR;
        rd_kafka_resp_err_t code = rd_kafka_error_code(error);
        rd_kafka_error_destroy(error);
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
            if (headers)
                rd_kafka_headers_destroy(headers);
            return code;
        }
        rd_kafka_poll(producer, 2);
    }
}

bool cm_kafka_is_too_large(rd_kafka_resp_err_t error) {
    return error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

size_t cm_kafka_smaller_batch(rd_kafka_t *producer, const rd_kafka_message_t *report) {
    if (!cm_kafka_is_too_large(report->err))
        return 0;
    size_t batch = cm_kafka_number(producer, "batch.size");
    size_t largest = CM_MIN(batch, cm_kafka_number(producer, "message.max.bytes"));
    bool was_alone = largest == 1 || report->key_len + report->len >= largest;
    return was_alone ? 0 : CM_MAX(largest / 4, 1);
}

// The purge must have ended first: librdkafka 2.0 frees a fenced producer's error twice if a reply
// comes while it is being destroyed.
void cm_kafka_abandon(rd_kafka_t *producer) {
    rd_kafka_purge(producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(producer, 0);
    rd_kafka_destroy(producer);
}
