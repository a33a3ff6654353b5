#include "queue/kafka/consumer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"

enum { POLL_MS = 100, STALL_MS = 1000, DRAIN_MS = 20000, WAKE_EVERY_BYTES = 4 << 20 };

struct cm_consumer {
    rd_kafka_t *client;
    cm_inflight *inflight;
    cm_topic_reader *checker, *notes; // The second is NULL on the waiting topic.
    const cm_stop *stop;
    cm_fault *fault;
    pthread_t thread;
    const char *topic;
    char *group;
    const cm_stamp *stamp;
    cm_gauge *settings_differ;
    int64_t commit_every_ms, commit_at_ms, check_at_ms, compare_at_ms;
    cm_partitions *partitions;
    cm_open_batch *filling;
    size_t bytes_since_wake, bytes_since_commit, messages_since_commit;
    bool is_started, is_paused, has_commit_failed;
    _Atomic bool is_in_group;
    _Atomic bool expects_more; // A dead worker's transaction may delay a partition's first fetch.
    _Atomic int64_t last_active_ms;
};

// librdkafka's own commits would carry no note.
static rd_kafka_resp_err_t commit_delivered(cm_consumer *consumer, bool waits) {
    CM_AUTO(cm_kafka_offsets)
    offsets = cm_inflight_offsets(consumer->inflight, consumer->topic,
                                  waits || consumer->has_commit_failed);
    cm_partitions_attach_notes(consumer->partitions, offsets);
    consumer->has_commit_failed = false;
    consumer->bytes_since_commit = consumer->messages_since_commit = 0;
    consumer->commit_at_ms = cm_clock_ms() + consumer->commit_every_ms;
    return offsets->cnt ? rd_kafka_commit(consumer->client, offsets, !waits) : 0;
}

static void on_commit(rd_kafka_t *client, rd_kafka_resp_err_t error, cm_kafka_offsets *offsets,
                      void *context) {
    (void)client;
    cm_consumer *consumer = context;
    consumer->has_commit_failed |= error != RD_KAFKA_RESP_ERR_NO_ERROR;
    for (int i = 0; offsets && i < offsets->cnt; i++)
        consumer->has_commit_failed |= offsets->elems[i].err != RD_KAFKA_RESP_ERR_NO_ERROR;
}

// It comes after what was fetched before a broker went away, which may hide the silence.
static void on_error(rd_kafka_t *client, int error, const char *text, void *context) {
    (void)client;
    (void)text;
    cm_consumer *consumer = context;
    if (error == RD_KAFKA_RESP_ERR__TRANSPORT)
        cm_partitions_doubt_all(consumer->partitions);
}

// Committing by volume too bounds the suspects that a dead worker leaves.
static bool is_commit_due(const cm_consumer *consumer) {
    return cm_clock_ms() >= consumer->commit_at_ms ||
           consumer->bytes_since_commit >= CM_INFLIGHT_BYTES / 2 ||
           consumer->messages_since_commit >= CM_INFLIGHT_MESSAGES / 2;
}

static void hand_over(cm_consumer *consumer) {
    if (!consumer->filling)
        return;
    consumer->bytes_since_wake += consumer->filling->bytes + consumer->filling->batch.count * 512;
    consumer->bytes_since_commit += consumer->filling->bytes;
    consumer->messages_since_commit += consumer->filling->batch.count;
    cm_inflight_add(consumer->inflight, consumer->filling);
    consumer->filling = NULL;
    if (consumer->bytes_since_wake >= WAKE_EVERY_BYTES) {
        consumer->bytes_since_wake = 0;
        cm_kafka_wake_fetchers(consumer->client);
    }
}

static void set_paused(cm_consumer *consumer, bool paused) {
    CM_AUTO(cm_kafka_offsets) partitions = NULL;
    if (paused == consumer->is_paused || rd_kafka_assignment(consumer->client, &partitions))
        return;
    if (paused)
        rd_kafka_pause_partitions(consumer->client, partitions);
    else
        rd_kafka_resume_partitions(consumer->client, partitions);
    consumer->is_paused = paused;
    cm_partitions_doubt_all(consumer->partitions); // In librdkafka 2.0, a pause undoes a seek.
}

static void give_up(cm_consumer *consumer, const cm_kafka_offsets *partitions) {
    hand_over(consumer);
    // The group may have given them to another member already.
    bool is_lost = rd_kafka_assignment_lost(consumer->client);
    bool is_drained = cm_inflight_await_empty(consumer->inflight, is_lost ? 0 : DRAIN_MS);
    rd_kafka_resp_err_t error;
    if (is_lost)
        error = RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST;
    else if (is_drained && !cm_inflight_has_failed(consumer->inflight))
        error = cm_partitions_close(consumer->partitions, partitions);
    else
        error = commit_delivered(consumer, true);
    cm_inflight_revoke(consumer->inflight, partitions);
    cm_partitions_remove(consumer->partitions, partitions);
    if (is_drained && !error)
        return;
    cm_log(CM_LOG_WARNING, "some messages of %s may be read again: %s", consumer->topic,
           is_drained || is_lost ? rd_kafka_err2str(error)
                                 : "their results were not delivered in time");
}

static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t event,
                         cm_kafka_offsets *partitions, void *context) {
    cm_consumer *consumer = context;
    bool is_assignment = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    bool is_incremental = strcmp(rd_kafka_rebalance_protocol(client), "COOPERATIVE") == 0;
    set_paused(consumer, false); // A pause would outlast the assignment.
    if (is_assignment)
        cm_partitions_add(consumer->partitions, partitions);
    else
        give_up(consumer, partitions);
    if (is_incremental)
        rd_kafka_error_destroy(is_assignment ? rd_kafka_incremental_assign(client, partitions)
                                             : rd_kafka_incremental_unassign(client, partitions));
    else
        rd_kafka_assign(client, is_assignment ? partitions : NULL);
    consumer->last_active_ms = cm_clock_ms();
    consumer->expects_more = true;
    consumer->is_in_group = is_assignment || is_incremental;
    if (is_assignment)
        cm_log(CM_LOG_INFO, "assigned %d partitions of %s", partitions->cnt, consumer->topic);
}

static rd_kafka_conf_t *configure(const cm_kafka *kafka, cm_consumer *consumer, bool is_raw,
                                  cm_error *err) {
    // Under the newer protocol the broker sets these times, and librdkafka refuses them.
    bool sets_times = !cm_kafka_is_chosen(kafka, "group.protocol", "consumer");
    const cm_property defaults[] = {
        {"group.id", consumer->group},
        {"auto.offset.reset", "earliest"},
        {"auto.commit.interval.ms", "1000"},
        {"queued.max.messages.kbytes", "32768"},
        {"fetch.max.bytes", "4194304"}, // It is inflated all at once.
        {"fetch.wait.max.ms", "100"},
        {"fetch.queue.backoff.ms", "5"},
        {"topic.metadata.refresh.interval.ms", "5000"}, // For new partitions and a new topic.
        {sets_times ? "session.timeout.ms" : NULL, "10000"},
        {"heartbeat.interval.ms", "1000"},
        {0},
    };
    // These come after the user's properties, because the promises rest on them.
    static const cm_property always[] = {{"enable.partition.eof", "true"},
                                         {"enable.auto.commit", "false"},
                                         {"enable.auto.offset.store", "false"},
                                         {0}};
    rd_kafka_conf_t *conf = cm_kafka_configure(kafka, RD_KAFKA_CONSUMER, defaults, err);
    if (!conf)
        return NULL;
    cm_kafka_set(conf, always);
    if (!is_raw) // The user's choice is for their own topic.
        cm_kafka_set(conf, (cm_property[]){{"auto.offset.reset", "earliest"}, {0}});
    if (kafka->config.is_exactly_once)
        cm_kafka_set(conf, (cm_property[]){{"isolation.level", "read_committed"}, {0}});
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    rd_kafka_conf_set_offset_commit_cb(conf, on_commit);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_opaque(conf, consumer);
    return conf;
}

cm_consumer *cm_consumer_create(const cm_kafka *kafka, cm_topic topic, const cm_stamp *stamp,
                                cm_fault *fault, cm_error *err) {
    bool is_raw = topic == CM_TOPIC_RAW;
    cm_consumer *consumer = cm_alloc(1, sizeof *consumer);
    *consumer =
        (cm_consumer){.topic = kafka->topics[topic],
                      .group = cm_format("%s%s", kafka->config.group, is_raw ? "" : ".waiting"),
                      .stamp = stamp,
                      .stop = kafka->stop,
                      .fault = fault,
                      .inflight = cm_inflight_create(kafka->config.is_exactly_once)};
    consumer->client =
        cm_kafka_create(configure(kafka, consumer, is_raw, err), RD_KAFKA_CONSUMER, err);
    if (consumer->client)
        consumer->checker = cm_topic_reader_create(kafka, CM_READ_SINGLE_MESSAGE, err);
    if (consumer->checker && is_raw)
        consumer->notes = cm_topic_reader_create(kafka, CM_READ_GROUP_NOTES, err);
    if (!consumer->checker || (is_raw && !consumer->notes)) {
        cm_consumer_destroy(consumer);
        return NULL;
    }
    rd_kafka_poll_set_consumer(consumer->client);
    consumer->partitions = cm_partitions_create(consumer->client, consumer->topic, stamp);
    consumer->commit_every_ms =
        (int64_t)cm_kafka_number(consumer->client, "auto.commit.interval.ms");
    if (is_raw)
        consumer->settings_differ =
            cm_metrics_gauge("1 while another worker has other rules or another user key.",
                             "crashmill_settings_differ");
    return consumer;
}

void cm_consumer_destroy(cm_consumer *consumer) {
    if (!consumer)
        return;
    if (consumer->is_started)
        pthread_join(consumer->thread, NULL);
    cm_inflight_destroy(consumer->inflight);
    cm_topic_reader_destroy(consumer->checker);
    cm_topic_reader_destroy(consumer->notes);
    cm_kafka_destroy_consumer(consumer->client);
    cm_partitions_destroy(consumer->partitions);
    free(consumer->group);
    free(consumer);
}

cm_inflight *cm_consumer_inflight(cm_consumer *consumer) { return consumer->inflight; }
cm_partitions *cm_consumer_partitions(cm_consumer *consumer) { return consumer->partitions; }
rd_kafka_t *cm_consumer_client(cm_consumer *consumer) { return consumer->client; }
const char *cm_consumer_topic(const cm_consumer *consumer) { return consumer->topic; }
const char *cm_consumer_group(const cm_consumer *consumer) { return consumer->group; }
bool cm_consumer_is_in_group(const cm_consumer *consumer) { return consumer->is_in_group; }

int64_t cm_consumer_idle_ms(cm_consumer *consumer) {
    bool expects_more = consumer->expects_more;
    if (!cm_inflight_await_empty(consumer->inflight, 0))
        consumer->last_active_ms = cm_clock_ms();
    else if (consumer->is_in_group && !expects_more)
        return cm_clock_ms() - consumer->last_active_ms;
    return -1;
}

static void fail(cm_consumer *consumer, const char *cause) {
    cm_error err;
    cm_error_set(&err, CM_UNAVAILABLE, "cannot read %s: %s", consumer->topic, cause);
    cm_fault_set(consumer->fault, &err);
}

static void note_error(cm_consumer *consumer, const rd_kafka_message_t *message) {
    char cause[400];
    if (rd_kafka_fatal_error(consumer->client, cause, sizeof cause))
        fail(consumer, cause);
    else if (cm_kafka_code_of(message->err) == CM_DENIED)
        fail(consumer, rd_kafka_message_errstr(message));
    else
        cm_log(CM_LOG_WARNING, "Kafka: %s", rd_kafka_message_errstr(message));
}

static void compare_settings(cm_consumer *consumer) {
    cm_stamp other;
    if (consumer->notes && cm_commit_notes_find_other_stamp(consumer->notes, consumer->topic,
                                                            consumer->stamp, &other)) {
        if (!*consumer->settings_differ)
            cm_stamp_warn(consumer->stamp, &other, "a worker that reads or last read this topic");
        *consumer->settings_differ = cm_stamp_differs(consumer->stamp, &other);
    }
    consumer->compare_at_ms = cm_clock_ms() + CM_BOOKMARK_CHECK_MS;
}

static void check_next_partition(cm_consumer *consumer) {
    cm_partitions_check_next(consumer->partitions, consumer->checker);
    consumer->check_at_ms = cm_clock_ms() + CM_BOOKMARK_CHECK_MS;
}

static void rewind_replaced(cm_consumer *consumer) {
    CM_AUTO(cm_kafka_offsets) replaced = cm_partitions_replaced(consumer->partitions);
    if (!replaced->cnt || !cm_inflight_await_empty(consumer->inflight, DRAIN_MS))
        return;
    set_paused(consumer, false);
    cm_inflight_revoke(consumer->inflight, replaced);
    cm_partitions_rewind(consumer->partitions, replaced);
}

static bool may_take(cm_consumer *consumer, const rd_kafka_message_t *message) {
    if (!cm_partitions_is_surprise(consumer->partitions, message))
        return true;
    hand_over(consumer);
    return cm_partitions_admit(consumer->partitions, message, consumer->checker);
}

// A batch is whatever has arrived, so it adds no delay when the topic is quiet.
static void read_batch(cm_consumer *consumer) {
    rd_kafka_message_t *message;
    for (int wait_ms = POLL_MS; (message = rd_kafka_consumer_poll(consumer->client, wait_ms));
         wait_ms = 0) {
        if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            note_error(consumer, message);
            rd_kafka_message_destroy(message);
            break;
        }
        if (!may_take(consumer, message)) {
            rd_kafka_message_destroy(message);
            break;
        }
        if (message->err) {
            cm_partitions_note(consumer->partitions, message);
            rd_kafka_message_destroy(message);
            continue;
        }
        if (!consumer->filling) {
            consumer->filling = cm_alloc(1, sizeof(cm_open_batch));
            consumer->expects_more = true;
            consumer->last_active_ms = cm_clock_ms();
        }
        cm_batch *batch = &consumer->filling->batch;
        batch->suspects |= (uint64_t)cm_partitions_note(consumer->partitions, message)
                           << batch->count;
        batch->messages[batch->count++] = cm_kafka_message(message);
        consumer->filling->bytes += message->len;
        if (batch->count == CM_BATCH_MESSAGES || consumer->filling->bytes >= CM_BATCH_BYTES)
            break;
    }
    hand_over(consumer);
    consumer->expects_more = cm_partitions_expect_more(consumer->partitions);
}

static void *read_until_stopped(void *context) {
    cm_consumer *consumer = context;
    CM_AUTO(cm_kafka_offsets) topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, consumer->topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t error = rd_kafka_subscribe(consumer->client, topics);
    if (error)
        fail(consumer, rd_kafka_err2str(error));
    while (!cm_stop_is_requested(consumer->stop)) {
        if (cm_clock_ms() >= consumer->compare_at_ms)
            compare_settings(consumer);
        if (cm_clock_ms() >= consumer->check_at_ms)
            check_next_partition(consumer);
        rewind_replaced(consumer);
        // A member that stops polling is evicted, so a long wait is spent polling paused
        // partitions.
        set_paused(consumer,
                   !cm_inflight_await_room(consumer->inflight, consumer->is_paused ? 0 : STALL_MS));
        read_batch(consumer);
        if (is_commit_due(consumer))
            (void)commit_delivered(consumer, false);
    }
    // If it never drains, the worker gives up waiting for this thread.
    while (!cm_inflight_await_empty(consumer->inflight, DRAIN_MS))
        continue;
    rd_kafka_consumer_close(consumer->client);
    consumer->is_in_group = false;
    cm_inflight_close(consumer->inflight);
    return NULL;
}

void cm_consumer_start(cm_consumer *consumer) {
    consumer->is_started = true;
    consumer->thread = cm_thread_start(read_until_stopped, consumer);
}
