// The backlog, over topics that are only these arrays.
#include "queue/kafka/commit_note.h"
#include "queue/kafka/sides.h"
#include "queue/kafka/topics.h"
#include "queue/kafka/transactor.h"
#include "unit.h"

enum { PARTITIONS = 2, MOST_RECORDS = 8 };

typedef struct {
    rd_kafka_message_t records[MOST_RECORDS];
    char keys[MOST_RECORDS][80];
    int64_t count;
} partition_log;

static partition_log topics[CM_TOPIC_COUNT][PARTITIONS];
static cm_kafka queue = {.topics = {[CM_TOPIC_GROUPED] = "grouped",
                                    [CM_TOPIC_REJECTED] = "rejected",
                                    [CM_TOPIC_PENDING] = "pending"}};
static int64_t open_transaction_at; // On the pending topic. It ends after a few looks.
static int looks_left;
static char committed_reader, other_reader;

static cm_topic topic_named(const char *name) {
    cm_topic topic = 0;
    while (strcmp(queue.topics[topic], name) != 0)
        topic++;
    return topic;
}

static void append(cm_topic topic, int32_t partition, cm_str key, cm_str value) {
    partition_log *log = &topics[topic][partition];
    int64_t offset = log->count++;
    assert_in_range(offset, 0, MOST_RECORDS - 1);
    log->records[offset] =
        (rd_kafka_message_t){.rkt = (rd_kafka_topic_t *)queue.topics[topic],
                             .payload = (void *)value.data,
                             .len = value.size,
                             .key = memcpy(log->keys[offset], key.data, key.size),
                             .key_len = key.size,
                             .partition = partition,
                             .offset = offset};
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)
const char *rd_kafka_topic_name(const rd_kafka_topic_t *topic) { return (const char *)topic; }
int64_t rd_kafka_message_timestamp(const rd_kafka_message_t *message,
                                   rd_kafka_timestamp_type_t *type) {
    return 1;
}
rd_kafka_resp_err_t rd_kafka_message_headers(const rd_kafka_message_t *message,
                                             rd_kafka_headers_t **headers) {
    return RD_KAFKA_RESP_ERR__NOENT;
}
void rd_kafka_message_destroy(rd_kafka_message_t *message) {}

bool cm_topics_prepare(cm_kafka *kafka, unsigned wanted, int64_t timeout_ms, cm_error *err) {
    return true;
}
bool cm_commit_notes_find_other_stamp(cm_topic_reader *reader, const char *topic,
                                      const cm_stamp *own, cm_stamp *other) {
    return false;
}
cm_transactor *cm_transactor_create(const cm_kafka *kafka, const char *group, const char *name) {
    return (cm_transactor *)topics;
}
void cm_transactor_destroy(cm_transactor *transactor) {}
bool cm_transactor_connect(cm_transactor *transactor, cm_error *err) { return true; }
size_t cm_transactor_largest_message(const cm_transactor *transactor) { return SIZE_MAX; }
bool cm_transactor_fit(cm_transactor *transactor, const cm_outputs *outputs, cm_error *err) {
    return true;
}
bool cm_transactor_publish(cm_transactor *transactor, const cm_outputs *outputs,
                           cm_offset_adder *add_offsets, void *context, cm_error *err) {
    for (size_t i = 0; i < outputs->count; i++) {
        const cm_output *output = outputs->items[i];
        append(output->topic, output->partition ? *output->partition : 0, output->key,
               output->value);
    }
    return true;
}

cm_topic_reader *cm_topic_reader_create(const cm_kafka *kafka, cm_reading reading, cm_error *err) {
    return (cm_topic_reader *)(reading == CM_READ_COMMITTED ? &committed_reader : &other_reader);
}
void cm_topic_reader_destroy(cm_topic_reader *reader) {}
void cm_topic_reader_start(cm_topic_reader *reader, const char *topic, int32_t partition,
                           int64_t offset) {}
rd_kafka_message_t *cm_topic_reader_poll(cm_topic_reader *reader, int timeout_ms) { return NULL; }
void cm_topic_reader_stop(cm_topic_reader *reader) {}
bool cm_topic_reader_count_partitions(cm_topic_reader *reader, const char *topic, size_t *count,
                                      cm_error *err) {
    *count = PARTITIONS;
    return true;
}
bool cm_topic_reader_find_range(cm_topic_reader *reader, const char *topic, int32_t partition,
                                cm_offset_range *range, cm_error *err) {
    bool is_held_up = (char *)reader == &committed_reader &&
                      topic_named(topic) == CM_TOPIC_PENDING && looks_left-- > 0;
    *range = (cm_offset_range){0, is_held_up ? open_transaction_at
                                             : topics[topic_named(topic)][partition].count};
    return true;
}
bool cm_topic_reader_find_ranges(cm_topic_reader *reader, const char *topic,
                                 cm_offset_ranges *ranges, cm_error *err) {
    CM_VEC_RESERVE(ranges, PARTITIONS);
    for (ranges->count = 0; ranges->count < PARTITIONS; ranges->count++)
        cm_topic_reader_find_range(reader, topic, (int32_t)ranges->count,
                                   &ranges->items[ranges->count], err);
    return true;
}
bool cm_topic_reader_read(cm_topic_reader *reader, const char *topic,
                          const cm_offset_ranges *ranges, cm_message_sink *sink, void *context,
                          cm_error *err) {
    for (size_t i = 0; i < ranges->count; i++) {
        for (int64_t offset = ranges->items[i].start; offset < ranges->items[i].end; offset++) {
            rd_kafka_message_t *record = &topics[topic_named(topic)][i].records[offset];
            assert_true(sink(&record, 1, context, err));
        }
    }
    return true;
}
// NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)

static bool publish_results(const cm_kept_report *reports, size_t count, void *context,
                            cm_error *err) {
    cm_backlog *backlog = context;
    for (size_t i = 0; i < count; i++) {
        cm_output result = {&reports[i].message, CM_TOPIC_GROUPED, .key = reports[i].message.key};
        const cm_outputs outputs = {.items = &(cm_output *){&result}, .count = 1};
        assert_true(backlog->settle(backlog, &outputs, err));
    }
    return true;
}

static void run_twice(cm_topic kept_on, int looks_at_open_transaction) {
    memset(topics, 0, sizeof topics);
    append(kept_on, 0, cm_str_of("p/a"), cm_str_of("report a"));
    append(kept_on, 1, cm_str_of("p/b"), cm_str_of("report b"));
    open_transaction_at = topics[CM_TOPIC_PENDING]->count;
    const cm_backlog_config config = {&(cm_stamp){.rules = ""}, kept_on == CM_TOPIC_REJECTED};
    for (int run = 0; run < 2; run++) {
        cm_error err;
        looks_left = looks_at_open_transaction;
        cm_backlog *backlog = cm_kafka_open_backlog(&queue.queue, &config, NULL, &err);
        assert_true((config.reads_rejected ? backlog->read_rejected : backlog->read_pending)(
            backlog, publish_results, backlog, &err));
        backlog->close(backlog);
        assert_int_equal(topics[CM_TOPIC_GROUPED]->count, 2);
    }
}

TEST(a_second_run_publishes_nothing_again) {
    run_twice(CM_TOPIC_PENDING, 0);
    run_twice(CM_TOPIC_REJECTED, 0);
}

TEST(an_open_transaction_does_not_hide_the_first_run) {
    run_twice(CM_TOPIC_PENDING, 2);
    run_twice(CM_TOPIC_REJECTED, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_run_publishes_nothing_again),
        cmocka_unit_test(an_open_transaction_does_not_hide_the_first_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
