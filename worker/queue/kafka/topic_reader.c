#include "queue/kafka/topic_reader.h"

#include "base/clock.h"

enum { BULK_TIMEOUT_MS = 30000, SINGLE_TIMEOUT_MS = 2000, POLL_MS = 100 };

typedef struct {
    rd_kafka_topic_t *topic;
    int32_t number;
} started_partition;

struct cm_topic_reader {
    rd_kafka_t *client;
    rd_kafka_queue_t *queue;
    const cm_stop *stop;
    int timeout_ms;
    bool was_disconnected;
    CM_VEC(rd_kafka_topic_t *) topics;
    CM_VEC(started_partition) started;
};

static void on_error(rd_kafka_t *client, int error, const char *text, void *context) {
    (void)client;
    (void)text;
    cm_topic_reader *reader = context;
    reader->was_disconnected |= error == RD_KAFKA_RESP_ERR__TRANSPORT;
}

cm_topic_reader *cm_topic_reader_create(const cm_kafka *kafka, cm_reading reading, cm_error *err) {
    static const cm_property defaults[] = {
        {"fetch.wait.max.ms", "100"}, {"fetch.queue.backoff.ms", "5"}, {0}};
    static const cm_property always[] = {{"group.id", NULL},
                                         {"group.protocol", "classic"},
                                         {"enable.auto.commit", "false"},
                                         {"enable.partition.eof", "true"},
                                         {"auto.offset.reset", "earliest"},
                                         {"isolation.level", "read_committed"},
                                         {0}};
    static const cm_property for_one_message[] = {{"isolation.level", "read_uncommitted"},
                                                  {"max.partition.fetch.bytes", "1"},
                                                  {"fetch.min.bytes", "1"},
                                                  {"fetch.wait.max.ms", "5"},
                                                  {"log_level", "0"},
                                                  {0}};
    bool is_single = reading != CM_READ_COMMITTED;
    rd_kafka_conf_t *conf = cm_kafka_configure(kafka, RD_KAFKA_CONSUMER, defaults, err);
    if (!conf)
        return NULL;
    cm_kafka_set(conf, always);
    if (is_single)
        cm_kafka_set(conf, for_one_message);
    if (reading == CM_READ_GROUP_NOTES)
        cm_kafka_set(conf, (cm_property[]){{"group.id", kafka->config.group}, {0}});
    cm_topic_reader *reader = cm_alloc(1, sizeof *reader);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_opaque(conf, reader);
    reader->client = cm_kafka_create(conf, RD_KAFKA_CONSUMER, err);
    if (!reader->client) {
        free(reader);
        return NULL;
    }
    reader->stop = kafka->stop;
    reader->queue = rd_kafka_queue_new(reader->client);
    reader->timeout_ms = is_single ? SINGLE_TIMEOUT_MS : BULK_TIMEOUT_MS;
    return reader;
}

void cm_topic_reader_destroy(cm_topic_reader *reader) {
    if (!reader)
        return;
    cm_topic_reader_stop(reader);
    for (size_t i = 0; i < reader->topics.count; i++)
        rd_kafka_topic_destroy(reader->topics.items[i]);
    rd_kafka_queue_destroy(reader->queue);
    cm_kafka_destroy_consumer(reader->client);
    free((void *)reader->topics.items);
    free(reader->started.items);
    free(reader);
}

rd_kafka_t *cm_topic_reader_client(cm_topic_reader *reader) { return reader->client; }

static rd_kafka_topic_t *handle_of(cm_topic_reader *reader, const char *topic) {
    for (size_t i = 0; i < reader->topics.count; i++)
        if (strcmp(rd_kafka_topic_name(reader->topics.items[i]), topic) == 0)
            return reader->topics.items[i];
    CM_VEC_PUSH(&reader->topics, rd_kafka_topic_new(reader->client, topic, NULL));
    return CM_VEC_LAST(&reader->topics);
}

static bool succeeded(const char *topic, rd_kafka_resp_err_t error, cm_error *err) {
    return !error || cm_fail(err, cm_kafka_code_of(error), "cannot read %s: %s", topic,
                             rd_kafka_err2str(error));
}

bool cm_topic_reader_count_partitions(cm_topic_reader *reader, const char *topic, size_t *count,
                                      cm_error *err) {
    const rd_kafka_metadata_t *metadata;
    rd_kafka_poll(reader->client, 0); // Or librdkafka's reports of errors would pile up.
    rd_kafka_resp_err_t error = rd_kafka_metadata(reader->client, 0, handle_of(reader, topic),
                                                  &metadata, reader->timeout_ms);
    *count = 0;
    if (!error) {
        *count = (size_t)metadata->topics[0].partition_cnt;
        error = metadata->topics[0].err;
        rd_kafka_metadata_destroy(metadata);
    }
    return succeeded(topic, error, err);
}

bool cm_topic_reader_find_range(cm_topic_reader *reader, const char *topic, int32_t partition,
                                cm_offset_range *range, cm_error *err) {
    rd_kafka_resp_err_t error = rd_kafka_query_watermark_offsets(
        reader->client, topic, partition, &range->start, &range->end, reader->timeout_ms);
    return succeeded(topic, error, err);
}

bool cm_topic_reader_find_ranges(cm_topic_reader *reader, const char *topic,
                                 cm_offset_ranges *ranges, cm_error *err) {
    size_t count;
    if (!cm_topic_reader_count_partitions(reader, topic, &count, err))
        return false;
    CM_VEC_RESERVE(ranges, count);
    ranges->count = count;
    for (size_t i = 0; i < count; i++)
        if (!cm_topic_reader_find_range(reader, topic, (int32_t)i, &ranges->items[i], err))
            return false;
    return true;
}

void cm_topic_reader_start(cm_topic_reader *reader, const char *topic, int32_t partition,
                           int64_t offset) {
    CM_VEC_PUSH(&reader->started, (started_partition){handle_of(reader, topic), partition});
    rd_kafka_consume_start_queue(CM_VEC_LAST(&reader->started).topic, partition,
                                 offset ? offset : RD_KAFKA_OFFSET_BEGINNING, reader->queue);
}

rd_kafka_message_t *cm_topic_reader_poll(cm_topic_reader *reader, int timeout_ms) {
    rd_kafka_message_t *message = rd_kafka_consume_queue(reader->queue, 0);
    if (message)
        return message;
    cm_kafka_wake_fetchers(reader->client);
    return rd_kafka_consume_queue(reader->queue, timeout_ms);
}

bool cm_topic_reader_was_disconnected(cm_topic_reader *reader) {
    rd_kafka_poll(reader->client, 0);
    bool was_disconnected = reader->was_disconnected;
    reader->was_disconnected = false;
    return was_disconnected;
}

void cm_topic_reader_stop(cm_topic_reader *reader) {
    for (size_t i = 0; i < reader->started.count; i++)
        rd_kafka_consume_stop(reader->started.items[i].topic, reader->started.items[i].number);
    reader->started.count = 0;
}

typedef struct {
    const cm_offset_ranges *ranges;
    bool *is_open; // For each partition.
    size_t open_count, batch_count;
    rd_kafka_message_t *batch[CM_BATCH_MESSAGES];
} reading_pass;

// Takes the message. Returns whether it shows that Kafka answers.
static bool collect(reading_pass *pass, rd_kafka_message_t *message) {
    bool is_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    bool is_answer = is_end || !message->err, is_wanted = false;
    if (is_answer && pass->is_open[message->partition]) {
        int64_t end = pass->ranges->items[message->partition].end;
        is_wanted = !is_end && message->offset < end;
        if (is_end || message->offset + 1 >= end) {
            pass->is_open[message->partition] = false;
            pass->open_count--;
        }
    }
    if (is_wanted)
        pass->batch[pass->batch_count++] = message;
    else
        rd_kafka_message_destroy(message);
    return is_answer;
}

static bool fill_batch(cm_topic_reader *reader, reading_pass *pass) {
    int64_t heard_at_ms = cm_clock_ms();
    while (pass->open_count && pass->batch_count < CM_BATCH_MESSAGES &&
           !cm_stop_is_requested(reader->stop)) {
        rd_kafka_message_t *message = cm_topic_reader_poll(reader, POLL_MS);
        if (message && collect(pass, message))
            heard_at_ms = cm_clock_ms();
        else if (cm_clock_ms() - heard_at_ms > reader->timeout_ms)
            return false;
    }
    return true;
}

bool cm_topic_reader_read(cm_topic_reader *reader, const char *topic,
                          const cm_offset_ranges *ranges, cm_message_sink *sink, void *context,
                          cm_error *err) {
    reading_pass pass = {ranges, .is_open = cm_alloc(ranges->count, sizeof(bool))};
    for (size_t i = 0; i < ranges->count; i++) {
        if (ranges->items[i].start >= ranges->items[i].end)
            continue;
        cm_topic_reader_start(reader, topic, (int32_t)i, ranges->items[i].start);
        pass.is_open[i] = true;
        pass.open_count++;
    }
    bool ok = true;
    while (ok && pass.open_count && !cm_stop_is_requested(reader->stop)) {
        if (!fill_batch(reader, &pass))
            ok = cm_fail(err, CM_UNAVAILABLE, "cannot read %s: Kafka does not answer", topic);
        else if (pass.batch_count)
            ok = sink(pass.batch, pass.batch_count, context, err);
        while (pass.batch_count)
            rd_kafka_message_destroy(pass.batch[--pass.batch_count]);
    }
    cm_topic_reader_stop(reader);
    free(pass.is_open);
    return ok;
}
