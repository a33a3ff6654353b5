#include "queue/kafka/topics.h"

#include "base/clock.h"
#include "base/log.h"

enum { REQUEST_MS = 10000, USUAL_LARGEST_MESSAGE = 1000000, BATCH_OVERHEAD = 512 };

static bool is_ready(const rd_kafka_metadata_t *metadata, const char *name) {
    for (int i = 0; i < metadata->topic_cnt; i++)
        if (strcmp(metadata->topics[i].topic, name) == 0)
            return !metadata->topics[i].err && metadata->topics[i].partition_cnt > 0;
    return false;
}

// Asking about every topic creates none, where asking about one would, with the broker's settings.
static bool find_absent(rd_kafka_t *client, const cm_kafka *kafka, unsigned *absent,
                        int64_t timeout_ms, cm_error *err) {
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t error;
    int64_t start = cm_clock_ms();
    for (int wait_ms = 500; (error = rd_kafka_metadata(client, 1, NULL, &metadata, wait_ms));) {
        if (cm_stop_is_requested(kafka->stop) || (timeout_ms && cm_clock_ms() - start > timeout_ms))
            return cm_fail(err, CM_UNAVAILABLE, "cannot reach Kafka: %s", rd_kafka_err2str(error));
        wait_ms = error == RD_KAFKA_RESP_ERR__TIMED_OUT ? CM_MIN(wait_ms * 2, REQUEST_MS) : wait_ms;
        rd_kafka_poll(client, 50);
    }
    for (cm_topic topic = 0; topic < CM_TOPIC_COUNT; topic++)
        if (is_ready(metadata, kafka->topics[topic]))
            *absent &= ~CM_TOPIC_BIT(topic);
    rd_kafka_metadata_destroy(metadata);
    return true;
}

// Some stand-ins for Kafka name no controller, and a request would wait for one until it timed out.
static int32_t broker_to_ask(rd_kafka_t *client) {
    const rd_kafka_metadata_t *metadata;
    if (rd_kafka_metadata(client, 0, NULL, &metadata, REQUEST_MS))
        return -1;
    int32_t controller = rd_kafka_controllerid(client, 0), chosen = -1;
    for (int i = 0; i < metadata->broker_cnt; i++)
        if (i == 0 || metadata->brokers[i].id == controller)
            chosen = metadata->brokers[i].id;
    rd_kafka_metadata_destroy(metadata);
    return chosen;
}

static rd_kafka_AdminOptions_t *options_for(rd_kafka_t *client, rd_kafka_admin_op_t operation) {
    char ignored[128];
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(client, operation);
    rd_kafka_AdminOptions_set_broker(options, broker_to_ask(client), ignored, sizeof ignored);
    rd_kafka_AdminOptions_set_request_timeout(options, REQUEST_MS, ignored, sizeof ignored);
    return options;
}

static rd_kafka_NewTopic_t *describe(const cm_kafka *kafka, cm_topic topic) {
    char ignored[128];
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(
        kafka->topics[topic], kafka->config.partitions, -1, ignored, sizeof ignored);
    if (topic == CM_TOPIC_PENDING) {
        rd_kafka_NewTopic_set_config(wanted, "cleanup.policy", "compact,delete");
        rd_kafka_NewTopic_set_config(wanted, "retention.ms", "2592000000"); // 30 days.
    }
    return wanted;
}

static bool ask_to_create(rd_kafka_t *client, rd_kafka_queue_t *replies, const cm_kafka *kafka,
                          cm_topic topic, cm_error *err) {
    rd_kafka_NewTopic_t *wanted = describe(kafka, topic);
    rd_kafka_AdminOptions_t *options = options_for(client, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_CreateTopics(client, &wanted, 1, options, replies);
    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, -1);
    rd_kafka_resp_err_t error = rd_kafka_event_error(reply);
    const char *cause = rd_kafka_event_error_string(reply);
    if (!error) {
        size_t count;
        const rd_kafka_topic_result_t **results =
            rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply), &count);
        error = rd_kafka_topic_result_error(results[0]);
        cause = rd_kafka_topic_result_error_string(results[0]);
    }
    if (!error)
        cm_log(CM_LOG_INFO, "created the topic %s", kafka->topics[topic]);
    bool ok = !error || error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ||
              cm_fail(err, CM_UNAVAILABLE,
                      "the topic %s is missing, and the broker does not let us create it: %s",
                      kafka->topics[topic], cause ? cause : rd_kafka_err2str(error));
    rd_kafka_event_destroy(reply);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(wanted);
    return ok;
}

// This also makes a broker create the topic, if it does that on first use.
static bool await_topic(rd_kafka_t *client, const char *name, int64_t timeout_ms) {
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, name, NULL);
    bool ready = false;
    for (int64_t deadline = cm_clock_ms() + timeout_ms;
         handle && !ready && cm_clock_ms() < deadline;) {
        const rd_kafka_metadata_t *metadata;
        if (!rd_kafka_metadata(client, 0, handle, &metadata, REQUEST_MS)) {
            ready = is_ready(metadata, name);
            rd_kafka_metadata_destroy(metadata);
        }
        cm_clock_sleep_ms(ready ? 0 : 50);
    }
    if (handle)
        rd_kafka_topic_destroy(handle);
    return ready;
}

static bool create(rd_kafka_t *client, rd_kafka_queue_t *replies, const cm_kafka *kafka,
                   cm_topic topic, cm_error *err) {
    enum { ON_FIRST_USE_MS = 2000 };
    if (!ask_to_create(client, replies, kafka, topic, err))
        return await_topic(client, kafka->topics[topic], ON_FIRST_USE_MS);
    return await_topic(client, kafka->topics[topic], REQUEST_MS) ||
           cm_fail(err, CM_UNAVAILABLE, "the topic %s exists, but cannot be used",
                   kafka->topics[topic]);
}

void cm_topics_try_to_create(cm_kafka *kafka, cm_topic topic, const char *otherwise) {
    cm_error err;
    if (cm_topics_has(kafka, topic))
        return;
    cm_kafka trial = *kafka;
    if (cm_topics_prepare(&trial, CM_TOPIC_BIT(topic), REQUEST_MS, &err))
        kafka->existing_topics |= CM_TOPIC_BIT(topic);
    else
        cm_log(CM_LOG_WARNING, "%s: %s", otherwise, err.text);
}

static uint64_t limit_in(const rd_kafka_ConfigResource_t *resource) {
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    uint64_t limit;
    for (size_t i = 0; i < count; i++)
        if (strcmp(rd_kafka_ConfigEntry_name(entries[i]), "max.message.bytes") == 0 &&
            cm_str_to_decimal(cm_str_of(rd_kafka_ConfigEntry_value(entries[i])), &limit))
            return limit - CM_MIN(limit, BATCH_OVERHEAD);
    return USUAL_LARGEST_MESSAGE;
}

// A broker refuses a whole batch that is too large, so the producer must not build one.
static size_t find_largest_message(rd_kafka_t *client, rd_kafka_queue_t *replies,
                                   const cm_kafka *kafka, unsigned wanted) {
    enum { MOST_BYTES = 32 << 20 }; // Half of the producer's queue.
    rd_kafka_ConfigResource_t *asked[CM_TOPIC_COUNT];
    size_t count = 0, answered = 0;
    for (cm_topic topic = 0; topic < CM_TOPIC_COUNT; topic++)
        if (wanted & CM_TOPIC_BIT(topic) &&
            (topic != CM_TOPIC_RAW || wanted == CM_TOPIC_BIT(topic)))
            asked[count++] =
                rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, kafka->topics[topic]);
    rd_kafka_AdminOptions_t *options = options_for(client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    rd_kafka_DescribeConfigs(client, asked, count, options, replies);
    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, -1);
    const rd_kafka_ConfigResource_t **answers =
        rd_kafka_event_error(reply) ? NULL
                                    : rd_kafka_DescribeConfigs_result_resources(
                                          rd_kafka_event_DescribeConfigs_result(reply), &answered);
    size_t largest = answered ? MOST_BYTES : USUAL_LARGEST_MESSAGE;
    for (size_t i = 0; i < answered; i++)
        largest = CM_MIN(largest, limit_in(answers[i]));
    rd_kafka_event_destroy(reply);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy_array(asked, count);
    return largest;
}

bool cm_topics_prepare(cm_kafka *kafka, unsigned wanted, int64_t timeout_ms, cm_error *err) {
    rd_kafka_conf_t *conf = cm_kafka_configure(
        kafka, RD_KAFKA_PRODUCER, (cm_property[]){{"message.timeout.ms", "0"}, {0}}, err);
    rd_kafka_t *client = cm_kafka_create(conf, RD_KAFKA_PRODUCER, err);
    if (!client)
        return false;
    rd_kafka_queue_t *replies = rd_kafka_queue_new(client);
    unsigned absent = UINT32_MAX;
    bool ok = find_absent(client, kafka, &absent, timeout_ms, err) ||
              cm_fail_in(err, "%s", kafka->config.brokers);
    kafka->existing_topics = ~absent | wanted;
    for (cm_topic topic = 0; topic < CM_TOPIC_COUNT && ok; topic++)
        ok = !(absent & wanted & CM_TOPIC_BIT(topic)) || create(client, replies, kafka, topic, err);
    if (ok)
        kafka->largest_message = find_largest_message(client, replies, kafka, wanted);
    rd_kafka_queue_destroy(replies);
    rd_kafka_destroy(client);
    return ok;
}
