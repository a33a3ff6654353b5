#include "groups/ingest/result_consumer.h"

#include "base/clock.h"
#include "base/log.h"
#include "groups/ingest/offsets.h"
#include "queue/kafka/topics.h"

enum { POLL_MS = 50, REQUEST_MS = 10000, WARN_EVERY_MS = 5000 };

typedef struct {
    bool is_at_end, was_at_end;
} partition;

typedef struct {
    // For the thread that takes messages:
    CM_VEC(partition) partitions; // Those that are being read.
    cm_offsets taken;
    cm_bookmark offered; // It takes over once the present one is shown to hold.
    unsigned times_replaced;
    // For the thread that counts them:
    cm_offsets counted;
    unsigned counted_times_replaced;
} topic;

struct cm_feed {
    cm_db *db;
    cm_topics names;
    cm_topic_reader *reader, *checker;
    char *cluster;
    topic topics[2];
    int64_t check_at_ms, warn_at_ms;
};

static void start_partitions(cm_feed *feed, topic *each, size_t count) {
    for (int32_t number = (int32_t)each->partitions.count; (size_t)number < count; number++) {
        CM_VEC_PUSH(&each->partitions, (partition){0});
        cm_topic_reader_start(feed->reader, each->taken.topic, number,
                              *cm_offsets_at(&each->taken, number));
    }
}

static void start_over(cm_feed *feed, topic *replaced) {
    cm_log(CM_LOG_ERROR,
           "the topic %s was deleted and made anew, so it is read from its start; what had not "
           "been read of the old one is lost",
           replaced->taken.topic);
    replaced->times_replaced++;
    replaced->taken.next.count = replaced->partitions.count = 0;
    replaced->taken.bookmark = (cm_bookmark){0};
    cm_topic_reader_stop(feed->reader);
    for (topic *each = feed->topics; each < feed->topics + CM_COUNT(feed->topics); each++) {
        size_t count = each->partitions.count;
        each->partitions.count = 0;
        start_partitions(feed, each, count);
    }
}

static bool check_topic(cm_feed *feed, topic *each, cm_error *err) {
    const char *name = each->taken.topic;
    size_t count;
    if (!cm_topic_reader_count_partitions(feed->reader, name, &count, err))
        return false;
    cm_bookmark_state state = cm_bookmark_check(&each->taken.bookmark, feed->checker, name);
    if (state == CM_BOOKMARK_IS_GONE)
        start_over(feed, each);
    else if (state == CM_BOOKMARK_HOLDS && each->offered.is_set)
        each->taken.bookmark = each->offered;
    each->offered = (cm_bookmark){0};
    start_partitions(feed, each, count);
    return true;
}

static bool check_topics(cm_feed *feed, cm_error *err) {
    bool ok = check_topic(feed, &feed->topics[0], err);
    ok = check_topic(feed, &feed->topics[1], err) && ok;
    feed->check_at_ms = cm_clock_ms() + CM_BOOKMARK_CHECK_MS;
    return ok;
}

void cm_feed_check(cm_feed *feed) {
    cm_error err;
    if (cm_clock_ms() >= feed->check_at_ms && !check_topics(feed, &err))
        cm_log(CM_LOG_WARNING, "%s", err.text);
}

cm_feed_origin cm_feed_origin_of(const cm_feed *feed) {
    const topic *topics = feed->topics;
    return (cm_feed_origin){{topics[0].taken.bookmark, topics[1].taken.bookmark},
                            {topics[0].times_replaced, topics[1].times_replaced}};
}

static bool open_topics(cm_feed *feed, const cm_arguments *args, bool from_start, cm_error *err) {
    const char *names[] = {feed->names.names[CM_TOPIC_GROUPED],
                           feed->names.names[CM_TOPIC_UNSYMBOLICATED]};
    feed->reader = cm_topic_reader_create(args, CM_READ_COMMITTED, err);
    feed->checker = feed->reader ? cm_topic_reader_create(args, CM_READ_SINGLE_MESSAGE, err) : NULL;
    // librdkafka learns the cluster's id from an answer about topics.
    if (!feed->checker ||
        !cm_topic_reader_count_partitions(feed->reader, names[0], &(size_t){0}, err))
        return false;
    feed->cluster = rd_kafka_clusterid(cm_topic_reader_client(feed->reader), REQUEST_MS);
    for (size_t i = 0; i < CM_COUNT(names); i++) {
        topic *each = &feed->topics[i];
        each->taken = each->counted =
            (cm_offsets){feed->cluster, names[i], .has_changed = from_start};
        if (from_start)
            continue;
        cm_offsets_load(&each->taken, feed->db);
        cm_offsets_load(&each->counted, feed->db);
    }
    return check_topics(feed, err);
}

cm_feed *cm_feed_create(const cm_arguments *args, cm_db *db, bool from_start, int64_t timeout_ms,
                        cm_error *err) {
    unsigned wanted = CM_TOPIC_BIT(CM_TOPIC_GROUPED) | CM_TOPIC_BIT(CM_TOPIC_UNSYMBOLICATED);
    cm_feed *feed = cm_alloc(1, sizeof *feed);
    feed->db = db;
    if (cm_topics_from_flags(args, &feed->names, err) &&
        cm_topics_prepare(args, &feed->names, wanted, timeout_ms, err) &&
        open_topics(feed, args, from_start, err))
        return feed;
    cm_feed_destroy(feed);
    return NULL;
}

void cm_feed_destroy(cm_feed *feed) {
    if (!feed)
        return;
    for (topic *each = feed->topics; each < feed->topics + CM_COUNT(feed->topics); each++) {
        cm_offsets_deinit(&each->taken);
        cm_offsets_deinit(&each->counted);
        free(each->partitions.items);
    }
    rd_kafka_mem_free(NULL, feed->cluster);
    cm_topic_reader_destroy(feed->reader);
    cm_topic_reader_destroy(feed->checker);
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

static topic *topic_of(cm_feed *feed, const rd_kafka_message_t *message) {
    return &feed->topics[strcmp(rd_kafka_topic_name(message->rkt),
                                feed->names.names[CM_TOPIC_GROUPED]) != 0];
}

static void note_taken(cm_feed *feed, const rd_kafka_message_t *message) {
    topic *from = topic_of(feed, message);
    partition *in = &from->partitions.items[message->partition];
    in->is_at_end = message->err != 0;
    in->was_at_end |= in->is_at_end;
    if (in->is_at_end)
        return;
    *cm_offsets_at(&from->taken, message->partition) = message->offset + 1;
    if (!from->offered.is_set)
        from->offered = cm_bookmark_of(message);
    if (!from->taken.bookmark.is_set)
        from->taken.bookmark = from->offered;
}

bool cm_feed_next(cm_feed *feed, rd_kafka_message_t **message, cm_error *err) {
    *message = NULL;
    rd_kafka_message_t *next = cm_topic_reader_poll(feed->reader, POLL_MS);
    if (!next)
        return true;
    bool is_fault = next->err && next->err != RD_KAFKA_RESP_ERR__PARTITION_EOF;
    bool ok = !is_fault || bear_fault(feed, next, err);
    if (!is_fault)
        note_taken(feed, next);
    if (next->err)
        rd_kafka_message_destroy(next);
    else
        *message = next;
    return ok;
}

void cm_feed_note_origin(cm_feed *feed, const cm_feed_origin *origin) {
    for (size_t i = 0; i < CM_COUNT(feed->topics); i++) {
        topic *each = &feed->topics[i];
        if (each->counted_times_replaced != origin->times_replaced[i]) {
            each->counted_times_replaced = origin->times_replaced[i];
            each->counted.next.count = 0;
            each->counted.has_changed = true;
        }
        each->counted.bookmark = origin->bookmarks[i];
    }
}

void cm_feed_note_counted(cm_feed *feed, const rd_kafka_message_t *message) {
    cm_offsets *counted = &topic_of(feed, message)->counted;
    *cm_offsets_at(counted, message->partition) = message->offset + 1;
    counted->has_changed = true;
}

void cm_feed_save(cm_feed *feed) {
    for (size_t i = 0; i < CM_COUNT(feed->topics); i++)
        cm_offsets_save(&feed->topics[i].counted, feed->db);
}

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
