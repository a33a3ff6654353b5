#include "kafka/consumer.h"

#include "base/clock.h"
#include "base/log.h"
#include "cli/stop.h"
#include "kafka/partitions.h"

const cm_flag cm_flag_exactly_once = {
    "exactly-once", .help = "publish results and commit offsets in Kafka transactions"};

enum { POLL_MS = 100, STALL_MS = 1000, DRAIN_MS = 20000, WAKE_EVERY_BYTES = 4 << 20 };

struct cm_consumer {
    rd_kafka_t *client;
    cm_ledger *ledger;
    const char *topic;
    _Atomic(cm_partitions *) partitions;
    cm_batch *filling;
    size_t bytes_since_wake, bytes_since_commit, messages_since_commit;
    bool has_transactions, is_paused;
    _Atomic bool is_in_group;
    _Atomic bool expects_more; // A dead worker's transaction may delay a partition's first fetch.
    _Atomic int64_t last_active_ms;
    cm_error fault;
};

// Beside the commits by the clock. It bounds the suspects that a dead worker leaves.
static void commit_by_volume(cm_consumer *consumer, const cm_batch *batch) {
    consumer->bytes_since_commit += batch->bytes;
    consumer->messages_since_commit += batch->count;
    if (consumer->has_transactions || (consumer->bytes_since_commit < CM_LEDGER_BYTES / 2 &&
                                       consumer->messages_since_commit < CM_LEDGER_MESSAGES / 2))
        return;
    consumer->bytes_since_commit = consumer->messages_since_commit = 0;
    rd_kafka_commit(consumer->client, NULL, 1);
}

static void hand_over(cm_consumer *consumer) {
    if (!consumer->filling)
        return;
    consumer->bytes_since_wake += consumer->filling->bytes + consumer->filling->count * 512;
    commit_by_volume(consumer, consumer->filling);
    cm_ledger_add(consumer->ledger, consumer->filling);
    consumer->filling = NULL;
    if (consumer->bytes_since_wake >= WAKE_EVERY_BYTES) {
        consumer->bytes_since_wake = 0;
        cm_kafka_wake_fetchers(consumer->client);
    }
}

static void set_paused(cm_consumer *consumer, bool paused) {
    rd_kafka_topic_partition_list_t *partitions;
    if (paused == consumer->is_paused || rd_kafka_assignment(consumer->client, &partitions))
        return;
    (paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(consumer->client, partitions);
    rd_kafka_topic_partition_list_destroy(partitions);
    consumer->is_paused = paused;
}

static void give_up(cm_consumer *consumer, const rd_kafka_topic_partition_list_t *partitions) {
    hand_over(consumer);
    // The group may have given them to another member already.
    bool is_lost = rd_kafka_assignment_lost(consumer->client);
    bool is_drained = cm_ledger_await_empty(consumer->ledger, is_lost ? 0 : DRAIN_MS);
    cm_ledger_disown(consumer->ledger, partitions);
    rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
    if (is_lost)
        error = RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST;
    else if (is_drained && !cm_ledger_has_failed(consumer->ledger))
        error = cm_partitions_close(consumer->partitions, partitions);
    else if (!consumer->has_transactions)
        error = rd_kafka_commit(consumer->client, NULL, 0);
    cm_partitions_remove(consumer->partitions, partitions);
    if (is_drained && (!error || error == RD_KAFKA_RESP_ERR__NO_OFFSET))
        return;
    cm_log(CM_LOG_WARNING, "some messages of %s may be read again: %s", consumer->topic,
           is_drained || is_lost ? rd_kafka_err2str(error)
                                 : "their results were not delivered in time");
}

static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t event,
                         rd_kafka_topic_partition_list_t *partitions, void *context) {
    cm_consumer *consumer = context;
    bool is_assignment = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    bool is_incremental = strcmp(rd_kafka_rebalance_protocol(client), "COOPERATIVE") == 0;
    set_paused(consumer, false); // A pause would outlast the assignment.
    if (is_assignment)
        cm_partitions_add(consumer->partitions, partitions);
    else
        give_up(consumer, partitions);
    if (is_incremental)
        rd_kafka_error_destroy((is_assignment ? rd_kafka_incremental_assign
                                              : rd_kafka_incremental_unassign)(client, partitions));
    else
        rd_kafka_assign(client, is_assignment ? partitions : NULL);
    consumer->last_active_ms = cm_clock_ms();
    consumer->expects_more = true;
    consumer->is_in_group = is_assignment || is_incremental;
    if (is_assignment)
        cm_log(CM_LOG_INFO, "assigned %d partitions of %s", partitions->cnt, consumer->topic);
}

// These come after the user's properties, because the promises rest on them.
static void insist(rd_kafka_conf_t *conf, bool has_transactions) {
    char ignored[128];
    rd_kafka_conf_set(conf, "enable.partition.eof", "true", ignored, sizeof ignored);
    if (!has_transactions)
        return;
    rd_kafka_conf_set(conf, "enable.auto.commit", "false", ignored, sizeof ignored);
    rd_kafka_conf_set(conf, "isolation.level", "read_committed", ignored, sizeof ignored);
}

cm_consumer *cm_consumer_create(const cm_arguments *args, const char *group, bool is_internal,
                                cm_error *err) {
    const cm_property defaults[] = {
        {"group.id", group},
        {"auto.offset.reset", "earliest"},
        {"enable.auto.offset.store", "false"},
        {"auto.commit.interval.ms", "1000"},
        {"session.timeout.ms", "10000"},
        {"heartbeat.interval.ms", "1000"},
        {"queued.max.messages.kbytes", "32768"},
        {"fetch.max.bytes", "4194304"}, // It is inflated all at once.
        {"fetch.wait.max.ms", "100"},
        {"fetch.queue.backoff.ms", "5"},
        {0},
    };
    rd_kafka_conf_t *conf = cm_kafka_configure(args, RD_KAFKA_CONSUMER, defaults, err);
    if (!conf)
        return NULL;
    if (is_internal)
        cm_kafka_read_from_start(conf);
    cm_consumer *consumer = cm_alloc(1, sizeof *consumer);
    consumer->has_transactions = cm_flag_is_set(args, &cm_flag_exactly_once);
    insist(conf, consumer->has_transactions);
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    rd_kafka_conf_set_opaque(conf, consumer);
    if (!(consumer->client = cm_kafka_create(conf, RD_KAFKA_CONSUMER, err))) {
        free(consumer);
        return NULL;
    }
    rd_kafka_poll_set_consumer(consumer->client);
    consumer->ledger = cm_ledger_create(consumer->has_transactions);
    return consumer;
}

void cm_consumer_destroy(cm_consumer *consumer) {
    if (!consumer)
        return;
    cm_ledger_destroy(consumer->ledger);
    rd_kafka_destroy_flags(consumer->client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    cm_partitions_destroy(consumer->partitions);
    free(consumer);
}

cm_ledger *cm_consumer_ledger(cm_consumer *consumer) { return consumer->ledger; }
rd_kafka_t *cm_consumer_client(cm_consumer *consumer) { return consumer->client; }
bool cm_consumer_is_in_group(const cm_consumer *consumer) { return consumer->is_in_group; }

int64_t cm_consumer_idle_ms(cm_consumer *consumer) {
    bool expects_more = consumer->expects_more;
    if (!cm_ledger_await_empty(consumer->ledger, 0))
        consumer->last_active_ms = cm_clock_ms();
    else if (consumer->is_in_group && !expects_more)
        return cm_clock_ms() - consumer->last_active_ms;
    return -1;
}

rd_kafka_topic_partition_list_t *cm_consumer_positions(cm_consumer *consumer, uint64_t *open) {
    *open = cm_ledger_open_messages(consumer->ledger);
    return consumer->partitions ? cm_partitions_positions(consumer->partitions)
                                : rd_kafka_topic_partition_list_new(0);
}

static void note_error(cm_consumer *consumer, const rd_kafka_message_t *message) {
    char cause[400];
    if (rd_kafka_fatal_error(consumer->client, cause, sizeof cause))
        cm_error_set(&consumer->fault, CM_UNAVAILABLE, "Kafka: %s", cause);
    else if (message->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
             message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        cm_error_set(&consumer->fault, CM_UNAVAILABLE, "cannot read %s: %s", consumer->topic,
                     rd_kafka_message_errstr(message));
    else
        cm_log(CM_LOG_WARNING, "Kafka: %s", rd_kafka_message_errstr(message));
    if (consumer->fault.code)
        cm_stop_request();
}

// A batch is whatever has arrived, so it adds no delay when the topic is quiet.
static void read_batch(cm_consumer *consumer) {
    rd_kafka_message_t *message;
    for (int wait_ms = POLL_MS; (message = rd_kafka_consumer_poll(consumer->client, wait_ms));
         wait_ms = 0) {
        if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            cm_partitions_note(consumer->partitions, message);
            rd_kafka_message_destroy(message);
            continue;
        }
        if (message->err) {
            note_error(consumer, message);
            rd_kafka_message_destroy(message);
            break;
        }
        if (!consumer->filling) {
            consumer->filling = cm_alloc(1, sizeof(cm_batch));
            consumer->expects_more = true;
            consumer->last_active_ms = cm_clock_ms();
        }
        cm_batch *batch = consumer->filling;
        batch->suspects |= (uint64_t)cm_partitions_note(consumer->partitions, message)
                           << batch->count;
        batch->messages[batch->count++] = message;
        batch->bytes += message->len;
        if (batch->count == CM_BATCH_MESSAGES || batch->bytes >= CM_BATCH_BYTES)
            break;
    }
    hand_over(consumer);
    consumer->expects_more = !cm_partitions_have_begun(consumer->partitions);
}

bool cm_consumer_run(cm_consumer *consumer, const char *topic, cm_error *err) {
    consumer->topic = topic;
    consumer->partitions = cm_partitions_create(consumer->client, topic);
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t error = rd_kafka_subscribe(consumer->client, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    if (error) {
        cm_stop_request();
        return cm_fail(err, CM_UNAVAILABLE, "cannot read %s: %s", topic, rd_kafka_err2str(error));
    }
    while (!cm_stop_is_requested()) {
        // A member that stops polling is evicted, so a long wait is spent polling paused
        // partitions.
        set_paused(consumer,
                   !cm_ledger_await_room(consumer->ledger, consumer->is_paused ? 0 : STALL_MS));
        read_batch(consumer);
    }
    // If it never drains, the deadline for stopping ends the process.
    while (!cm_ledger_await_empty(consumer->ledger, DRAIN_MS))
        continue;
    rd_kafka_consumer_close(consumer->client);
    consumer->is_in_group = false;
    *err = consumer->fault;
    return err->code == CM_OK;
}
