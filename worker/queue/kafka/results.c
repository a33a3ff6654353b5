#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "queue/kafka/bookmark.h"
#include "queue/kafka/sides.h"
#include "queue/kafka/silence.h"
#include "queue/kafka/topics.h"

enum { POLL_MS = 50, REQUEST_MS = 10000, WARN_EVERY_MS = 5000 };
enum { MOST_MESSAGES = 1024, MOST_BYTES = 2 << 20 };

typedef struct {
    bool is_at_end, was_at_end;
    int64_t heard_at_ms; // 0 until a check is passed.
    int64_t position;    // After the last message or end that the reader gave. -1 before the first.
    cm_bookmark anchor;
} partition;

typedef struct {
    cm_result_cursor *cursor;
    CM_VEC(partition) partitions; // Those that are being read.
    cm_silence silence;
} topic;

typedef struct {
    cm_results results;
    cm_kafka kafka;
    cm_topic_reader *reader, *checker;
    char *cluster_id;
    topic topics[CM_RESULT_TOPICS];
    size_t topic_count; // That of sessions may be missing.
    int64_t check_at_ms, warn_at_ms;
    size_t checks; // They take the partitions in turn.
} results;

static void set_bookmark(cm_result_place *place, cm_bookmark bookmark) {
    memcpy(place->bookmark, cm_bookmark_to_text(&bookmark).text, sizeof place->bookmark);
}

static void start_partitions(results *self, topic *in, size_t count) {
    for (size_t number = in->partitions.count; number < count; number++) {
        CM_VEC_PUSH(&in->partitions, (partition){.position = -1});
        if (in->cursor->places.count == number)
            CM_VEC_PUSH(&in->cursor->places, (cm_result_place){0});
        cm_topic_reader_start(self->reader, in->cursor->topic, (int32_t)number,
                              in->cursor->places.items[number].next);
    }
}

// Drops what has been fetched, and goes on from the places.
static void fetch_again(results *self) {
    cm_topic_reader_stop(self->reader);
    for (topic *each = self->topics; each < self->topics + self->topic_count; each++) {
        size_t count = each->partitions.count;
        each->partitions.count = 0;
        start_partitions(self, each, count);
    }
}

// Starting the whole topic over does no harm, as a result counts once.
static void start_over(results *self, topic *replaced) {
    cm_bookmark_log_gone(replaced->cursor->topic);
    replaced->cursor->places.count = replaced->partitions.count = 0;
    self->check_at_ms = 0; // For its partitions.
    fetch_again(self);
}

// Starts the topic over if the bookmark is gone.
static cm_bookmark_state check_bookmark(results *self, topic *in, size_t number) {
    cm_result_place *place = &in->cursor->places.items[number];
    if (!place->next)
        return CM_BOOKMARK_HOLDS;
    cm_bookmark bookmark = cm_bookmark_parse(cm_str_of(place->bookmark));
    bookmark.partition = (int32_t)number;
    cm_bookmark_state state = cm_bookmark_check(&bookmark, self->checker, in->cursor->topic);
    set_bookmark(place, bookmark);
    if (state == CM_BOOKMARK_IS_GONE)
        start_over(self, in);
    return state;
}

// The first message or end that is fetched from a place cannot have passed any.
static bool has_passed_nothing(results *self, const topic *in, size_t number, int64_t offset) {
    cm_offset_range gap = {in->cursor->places.items[number].next, offset};
    return in->partitions.items[number].position < 0 ||
           cm_bookmark_is_gap_empty(self->checker, in->cursor->topic, (int32_t)number, gap);
}

// Checks the partition whose turn it is, since no message may come to cause that.
static void check_next_partition(results *self, topic *in) {
    for (size_t i = 0; i < in->cursor->places.count; i++) {
        size_t number = (self->checks + i) % in->cursor->places.count;
        int64_t position =
            number < in->partitions.count ? in->partitions.items[number].position : 0;
        cm_result_place *place = &in->cursor->places.items[number];
        if (!place->next && position <= 0)
            continue;
        if (position > 0)
            set_bookmark(place, cm_bookmark_choose(&in->partitions.items[number].anchor,
                                                   cm_bookmark_parse(cm_str_of(place->bookmark)),
                                                   self->checker, in->cursor->topic));
        if (check_bookmark(self, in, number) == CM_BOOKMARK_HOLDS && position > 0 &&
            !has_passed_nothing(self, in, number, position))
            fetch_again(self);
        return;
    }
}

// Looks for new partitions, and for a topic that was made anew.
static void check_topic(results *self, topic *in) {
    size_t count;
    cm_error err;
    if (!cm_topic_reader_count_partitions(self->reader, in->cursor->topic, &count, &err)) {
        cm_log(CM_LOG_WARNING, "%s", err.text);
        return;
    }
    check_next_partition(self, in);
    start_partitions(self, in, count);
}

static topic *topic_of(results *self, const rd_kafka_message_t *message) {
    topic *each = self->topics;
    while (strcmp(rd_kafka_topic_name(message->rkt), each->cursor->topic) != 0)
        each++;
    return each;
}

// Whether nothing unread lies before the message. If not, it comes again in its turn.
static bool may_take(results *self, const rd_kafka_message_t *message) {
    topic *from = topic_of(self, message);
    size_t number = (size_t)message->partition;
    const partition *in = &from->partitions.items[number];
    if (cm_topic_reader_was_disconnected(self->reader)) {
        fetch_again(self); // What was fetched before a restart would hide its silence.
        return false;
    }
    if (!cm_silence_has_passed(&from->silence, in->heard_at_ms, cm_clock_ms()) &&
        message->offset >= from->cursor->places.items[number].next)
        return true;
    cm_bookmark_state state = check_bookmark(self, from, number);
    if (state == CM_BOOKMARK_HOLDS)
        cm_silence_clear(&from->silence, in->heard_at_ms);
    if (state == CM_BOOKMARK_HOLDS && has_passed_nothing(self, from, number, message->offset))
        return true;
    if (state == CM_BOOKMARK_NO_ANSWER)
        cm_bookmark_await_retry(from->cursor->topic, &self->warn_at_ms);
    if (state != CM_BOOKMARK_IS_GONE)
        fetch_again(self);
    return false;
}

static bool bear_error(results *self, const rd_kafka_message_t *error, cm_error *err) {
    if (error->err == RD_KAFKA_RESP_ERR__FATAL || cm_kafka_code_of(error->err) == CM_DENIED)
        return cm_fail(err, CM_UNAVAILABLE, "Kafka: %s", rd_kafka_message_errstr(error));
    if (cm_clock_ms() >= self->warn_at_ms) {
        cm_log(CM_LOG_WARNING, "Kafka: %s", rd_kafka_message_errstr(error));
        self->warn_at_ms = cm_clock_ms() + WARN_EVERY_MS;
    }
    return true;
}

// Takes a message, or a partition's end.
static void note_read(results *self, const rd_kafka_message_t *message) {
    topic *from = topic_of(self, message);
    partition *in = &from->partitions.items[message->partition];
    in->is_at_end = message->err != 0;
    in->was_at_end |= in->is_at_end;
    in->position = message->offset + !in->is_at_end;
    if (in->is_at_end)
        return;
    cm_result_place *place = &from->cursor->places.items[message->partition];
    place->next = message->offset + 1;
    cm_bookmark bookmark = cm_bookmark_of(message);
    set_bookmark(place, bookmark);
    if (!in->anchor.is_set)
        in->anchor = bookmark;
    in->heard_at_ms = from->silence.heard_at_ms = cm_clock_ms();
}

static void note_ends(results *self) {
    bool are_at_end = true, were_at_end = true;
    for (topic *each = self->topics; each < self->topics + self->topic_count; each++) {
        are_at_end &= each->partitions.count > 0;
        were_at_end &= each->partitions.count > 0;
        for (size_t i = 0; i < each->partitions.count; i++) {
            are_at_end &= each->partitions.items[i].is_at_end;
            were_at_end &=
                each->partitions.items[i].is_at_end || each->partitions.items[i].was_at_end;
        }
    }
    self->results.is_drained = are_at_end;
    self->results.has_caught_up = were_at_end;
    for (topic *each = self->topics; were_at_end && each < self->topics + self->topic_count; each++)
        for (size_t i = 0; i < each->partitions.count; i++)
            each->partitions.items[i].was_at_end = false;
}

static bool read_results(cm_results *side, cm_messages *out, cm_error *err) {
    results *self = (results *)side;
    if (cm_clock_ms() >= self->check_at_ms) {
        for (size_t i = 0; i < self->topic_count; i++)
            check_topic(self, &self->topics[i]);
        self->checks++;
        self->check_at_ms = cm_clock_ms() + CM_BOOKMARK_CHECK_MS;
    }
    bool ok = true;
    for (size_t bytes = 0; out->count < MOST_MESSAGES && bytes < MOST_BYTES;) {
        rd_kafka_message_t *message = cm_topic_reader_poll(self->reader, POLL_MS);
        if (!message)
            break;
        bool is_dropped = !message->err && !may_take(self, message);
        if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
            ok = bear_error(self, message, err);
        else if (!is_dropped)
            note_read(self, message);
        if (message->err || is_dropped) {
            rd_kafka_message_destroy(message);
            break;
        }
        CM_VEC_PUSH(out, cm_kafka_message(message));
        CM_VEC_LAST(out).is_from_worker = cm_kafka_header(message, "processed-at-ms").size;
        bytes += message->len;
    }
    note_ends(self);
    return ok;
}

static void discard(cm_results *side, cm_messages *messages) {
    (void)side;
    while (messages->count)
        rd_kafka_message_destroy(messages->items[--messages->count].handle);
}

static void close_results(cm_results *side) {
    results *self = (results *)side;
    for (size_t i = 0; i < CM_RESULT_TOPICS; i++) {
        free(side->cursors[i].places.items);
        free(self->topics[i].partitions.items);
    }
    rd_kafka_mem_free(NULL, self->cluster_id);
    cm_topic_reader_destroy(self->reader);
    cm_topic_reader_destroy(self->checker);
    free(self);
}

static bool connect_results(results *self, int64_t timeout_ms, cm_error *err) {
    static const cm_topic topics[] = {CM_TOPIC_GROUPED, CM_TOPIC_UNSYMBOLICATED, CM_TOPIC_SESSIONS};
    cm_kafka *kafka = &self->kafka;
    unsigned wanted = CM_TOPIC_BIT(topics[0]) | CM_TOPIC_BIT(topics[1]);
    if (!cm_topics_prepare(kafka, wanted, timeout_ms, err))
        return false;
    cm_topics_try_to_create(kafka, CM_TOPIC_SESSIONS, "sessions are not counted");
    self->topic_count = CM_RESULT_TOPICS - !cm_topics_has(kafka, CM_TOPIC_SESSIONS);
    self->reader = cm_topic_reader_create(kafka, CM_READ_COMMITTED, err);
    self->checker =
        self->reader ? cm_topic_reader_create(kafka, CM_READ_SINGLE_MESSAGE, err) : NULL;
    // librdkafka learns the cluster's id from an answer about topics.
    if (!self->checker || !cm_topic_reader_count_partitions(self->reader, kafka->topics[topics[0]],
                                                            &(size_t){0}, err))
        return false;
    self->cluster_id = rd_kafka_clusterid(cm_topic_reader_client(self->reader), REQUEST_MS);
    for (size_t i = 0; i < CM_RESULT_TOPICS; i++) {
        self->topics[i].cursor = &self->results.cursors[i];
        self->results.cursors[i].queue_id = self->cluster_id;
        self->results.cursors[i].topic = kafka->topics[topics[i]];
    }
    return true;
}

cm_results *cm_kafka_open_results(cm_queue *queue, int64_t timeout_ms, const cm_stop *stop,
                                  cm_error *err) {
    results *self = cm_alloc(1, sizeof *self);
    self->results = (cm_results){.read = read_results, .discard = discard, .close = close_results};
    self->kafka = cm_kafka_of(queue, stop);
    if (connect_results(self, timeout_ms, err))
        return &self->results;
    close_results(&self->results);
    return NULL;
}
