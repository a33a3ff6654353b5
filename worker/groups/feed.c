#include "groups/feed.h"

#include "base/clock.h"
#include "base/log.h"
#include "groups/offsets.h"
#include "kafka/topics.h"

enum { POLL_MS = 50, REQUEST_MS = 10000, LOOK_FOR_PARTITIONS_MS = 30000, WARN_EVERY_MS = 5000 };

typedef struct {
    bool is_at_end, was_at_end;
} partition;

typedef struct {
    rd_kafka_topic_t *handle;
    CM_VEC(partition) partitions;
} topic;

struct cm_feed {
    cm_db *db;
    rd_kafka_t *client;
    char *cluster;
    topic topics[2];
    cm_offsets starts, counted; // One for each thread.
    int64_t look_at_ms, warn_at_ms;
};

static bool assign_new_partitions(cm_feed *feed, topic *each, cm_error *err) {
    const char *name = rd_kafka_topic_name(each->handle);
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t error =
        rd_kafka_metadata(feed->client, 0, each->handle, &metadata, REQUEST_MS);
    if (error)
        return cm_fail(err, CM_UNAVAILABLE, "cannot read %s: %s", name, rd_kafka_err2str(error));
    error = metadata->topics[0].err;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    for (int number = (int)each->partitions.count; number < metadata->topics[0].partition_cnt;
         number++) {
        int64_t next = cm_offsets_at(&feed->starts, name, number)->next;
        CM_VEC_PUSH(&each->partitions, (partition){0});
        rd_kafka_topic_partition_list_add(list, name, number)->offset =
            next ? next : RD_KAFKA_OFFSET_BEGINNING;
    }
    rd_kafka_error_t *refusal = list->cnt ? rd_kafka_incremental_assign(feed->client, list) : NULL;
    error = refusal ? rd_kafka_error_code(refusal) : error;
    rd_kafka_error_destroy(refusal);
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_metadata_destroy(metadata);
    return !error ||
           cm_fail(err, CM_UNAVAILABLE, "cannot read %s: %s", name, rd_kafka_err2str(error));
}

static bool look_for_partitions(cm_feed *feed, cm_error *err) {
    feed->look_at_ms = cm_clock_ms() + LOOK_FOR_PARTITIONS_MS;
    return assign_new_partitions(feed, &feed->topics[0], err) &&
           assign_new_partitions(feed, &feed->topics[1], err);
}

static rd_kafka_t *create_client(const cm_arguments *args, const char *group, cm_error *err) {
    const cm_property defaults[] = {{"group.id", group}, // librdkafka needs a name.
                                    {"fetch.wait.max.ms", "100"},
                                    {"fetch.queue.backoff.ms", "5"},
                                    {0}};
    static const cm_property fixed[] = {{"enable.auto.commit", "false"},
                                        {"enable.partition.eof", "true"},
                                        {"isolation.level", "read_committed"}};
    char ignored[128];
    rd_kafka_conf_t *conf = cm_kafka_configure(args, RD_KAFKA_CONSUMER, defaults, err);
    for (size_t i = 0; conf && i < CM_COUNT(fixed); i++)
        rd_kafka_conf_set(conf, fixed[i].key, fixed[i].value, ignored, sizeof ignored);
    cm_kafka_read_from_start(conf);
    return cm_kafka_create(conf, RD_KAFKA_CONSUMER, err);
}

cm_feed *cm_feed_create(const cm_arguments *args, cm_db *db, bool from_start, int64_t patience_ms,
                        cm_error *err) {
    cm_topics topics;
    unsigned wanted = CM_TOPIC_BIT(CM_TOPIC_GROUPED) | CM_TOPIC_BIT(CM_TOPIC_UNSYMBOLICATED);
    rd_kafka_t *client;
    if (!cm_topics_from_flags(args, &topics, err) ||
        !cm_topics_prepare(args, &topics, wanted, patience_ms, err) ||
        !(client = create_client(args, topics.names[CM_TOPIC_GROUPED], err)))
        return NULL;
    rd_kafka_poll_set_consumer(client);
    cm_feed *feed = cm_alloc(1, sizeof *feed);
    *feed = (cm_feed){.db = db, .client = client};
    feed->topics[0].handle = rd_kafka_topic_new(client, topics.names[CM_TOPIC_GROUPED], NULL);
    feed->topics[1].handle =
        rd_kafka_topic_new(client, topics.names[CM_TOPIC_UNSYMBOLICATED], NULL);
    // librdkafka learns the cluster's id from an answer about topics.
    const rd_kafka_metadata_t *metadata;
    if (!rd_kafka_metadata(client, 0, feed->topics[0].handle, &metadata, REQUEST_MS))
        rd_kafka_metadata_destroy(metadata);
    feed->cluster = rd_kafka_clusterid(client, REQUEST_MS);
    if (!from_start)
        cm_offsets_load(&feed->starts, db, feed->cluster);
    if (look_for_partitions(feed, err))
        return feed;
    cm_feed_destroy(feed);
    return NULL;
}

void cm_feed_destroy(cm_feed *feed) {
    if (!feed)
        return;
    cm_offsets_deinit(&feed->starts);
    cm_offsets_deinit(&feed->counted);
    for (size_t i = 0; i < CM_COUNT(feed->topics); i++) {
        rd_kafka_topic_destroy(feed->topics[i].handle);
        free(feed->topics[i].partitions.items);
    }
    rd_kafka_mem_free(feed->client, feed->cluster);
    rd_kafka_destroy(feed->client);
    free(feed);
}

static bool bear_fault(cm_feed *feed, const rd_kafka_message_t *fault, cm_error *err) {
    if (fault->err == RD_KAFKA_RESP_ERR__FATAL ||
        fault->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return cm_fail(err, CM_UNAVAILABLE, "Kafka: %s", rd_kafka_message_errstr(fault));
    if (cm_clock_ms() >= feed->warn_at_ms) {
        cm_log(CM_LOG_WARNING, "Kafka: %s", rd_kafka_message_errstr(fault));
        feed->warn_at_ms = cm_clock_ms() + WARN_EVERY_MS;
    }
    return true;
}

static void note_end(cm_feed *feed, const rd_kafka_message_t *message) {
    bool is_second =
        strcmp(rd_kafka_topic_name(message->rkt), rd_kafka_topic_name(feed->topics[1].handle)) == 0;
    partition *in = &feed->topics[is_second].partitions.items[message->partition];
    in->is_at_end = message->err != 0;
    in->was_at_end |= in->is_at_end;
}

bool cm_feed_next(cm_feed *feed, rd_kafka_message_t **message, cm_error *err) {
    *message = NULL;
    if (cm_clock_ms() >= feed->look_at_ms && !look_for_partitions(feed, err))
        cm_log(CM_LOG_WARNING, "%s", err->text);
    rd_kafka_message_t *next = rd_kafka_consumer_poll(feed->client, 0);
    if (!next && !cm_feed_is_drained(feed))
        cm_kafka_wake_fetchers(feed->client);
    if (!next && !(next = rd_kafka_consumer_poll(feed->client, POLL_MS)))
        return true;
    bool is_fault = next->err && next->err != RD_KAFKA_RESP_ERR__PARTITION_EOF;
    bool ok = !is_fault || bear_fault(feed, next, err);
    if (!is_fault)
        note_end(feed, next);
    if (next->err)
        rd_kafka_message_destroy(next);
    else
        *message = next;
    return ok;
}

void cm_feed_note_counted(cm_feed *feed, const rd_kafka_message_t *message) {
    cm_offsets_at(&feed->counted, rd_kafka_topic_name(message->rkt), message->partition)->next =
        message->offset + 1;
}

void cm_feed_save(cm_feed *feed) { cm_offsets_save(&feed->counted, feed->db, feed->cluster); }

static bool are_all_at_end(const cm_feed *feed, bool or_were) {
    for (const topic *each = feed->topics; each < feed->topics + CM_COUNT(feed->topics); each++)
        for (size_t i = 0; i < each->partitions.count; i++)
            if (!each->partitions.items[i].is_at_end &&
                !(or_were && each->partitions.items[i].was_at_end))
                return false;
    return true;
}

bool cm_feed_is_drained(const cm_feed *feed) { return are_all_at_end(feed, false); }

bool cm_feed_has_caught_up(cm_feed *feed) {
    if (!are_all_at_end(feed, true))
        return false;
    for (topic *each = feed->topics; each < feed->topics + CM_COUNT(feed->topics); each++)
        for (size_t i = 0; i < each->partitions.count; i++)
            each->partitions.items[i].was_at_end = false;
    return true;
}
