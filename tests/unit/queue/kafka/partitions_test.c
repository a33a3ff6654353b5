// One partition of a broker that is only these few functions, which stand in for librdkafka's and
// for the topic reader.
#include "queue/kafka/partitions.h"

#include <stdio.h>

#include "base/metrics.h"
#include "unit.h"

static struct {
    int64_t start, end, made_at; // A message's timestamp is the time when its topic was made.
    int64_t cut_at;              // Messages from here on were written after a power cut.
    int64_t committed, sought;
    char metadata[256];
    int64_t fetched;
} broker;

static void make_topic(int64_t end) {
    broker.made_at += 2;
    broker.cut_at = INT64_MAX;
    broker.start = 0;
    broker.end = end;
}

static rd_kafka_message_t message_at(int64_t offset) {
    return (rd_kafka_message_t){.err = offset < broker.end ? RD_KAFKA_RESP_ERR_NO_ERROR
                                                           : RD_KAFKA_RESP_ERR__PARTITION_EOF,
                                .payload = "report",
                                .len = 6,
                                .offset = offset};
}

// NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)
#pragma GCC diagnostic ignored "-Wunused-parameter"
int64_t rd_kafka_message_timestamp(const rd_kafka_message_t *message,
                                   rd_kafka_timestamp_type_t *type) {
    return broker.made_at + (message->offset >= broker.cut_at);
}

void rd_kafka_message_destroy(rd_kafka_message_t *message) { free(message); }

rd_kafka_resp_err_t rd_kafka_commit(rd_kafka_t *client,
                                    const rd_kafka_topic_partition_list_t *offsets, int is_async) {
    broker.committed = offsets->elems->offset;
    snprintf(broker.metadata, sizeof broker.metadata, "%.*s", (int)offsets->elems->metadata_size,
             (const char *)offsets->elems->metadata);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t rd_kafka_committed(rd_kafka_t *client, rd_kafka_topic_partition_list_t *offsets,
                                       int timeout_ms) {
    offsets->elems->offset = broker.committed;
    offsets->elems->metadata = cm_strdup(broker.metadata);
    offsets->elems->metadata_size = strlen(broker.metadata);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t rd_kafka_get_watermark_offsets(rd_kafka_t *client, const char *topic,
                                                   int32_t partition, int64_t *low, int64_t *high) {
    *low = broker.start;
    *high = broker.end;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_error_t *rd_kafka_seek_partitions(rd_kafka_t *client,
                                           rd_kafka_topic_partition_list_t *offsets,
                                           int timeout_ms) {
    broker.sought = offsets->elems->offset;
    return NULL;
}

bool cm_topic_reader_count_partitions(cm_topic_reader *reader, const char *topic, size_t *count,
                                      cm_error *err) {
    *count = 1;
    return true;
}

bool cm_topic_reader_find_range(cm_topic_reader *reader, const char *topic, int32_t partition,
                                cm_offset_range *range, cm_error *err) {
    *range = (cm_offset_range){broker.start, broker.end};
    return true;
}

void cm_topic_reader_start(cm_topic_reader *reader, const char *topic, int32_t partition,
                           int64_t offset) {
    broker.fetched = offset < broker.start || offset > broker.end ? broker.start : offset;
}

rd_kafka_message_t *cm_topic_reader_poll(cm_topic_reader *reader, int timeout_ms) {
    rd_kafka_message_t *message = cm_alloc(1, sizeof *message);
    *message = message_at(broker.fetched);
    return message;
}

void cm_topic_reader_stop(cm_topic_reader *reader) {}
rd_kafka_t *cm_topic_reader_client(cm_topic_reader *reader) { return NULL; }
// NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)

static rd_kafka_topic_partition_list_t *assignment;

static cm_partitions *start_worker(void) {
    static const cm_stamp stamp = {"default/1", CM_NO_USER_KEY};
    cm_partitions *partitions = cm_partitions_create(NULL, "t", &stamp);
    cm_partitions_add(partitions, assignment);
    return partitions;
}

static bool may_take(cm_partitions *partitions, int64_t offset) {
    const rd_kafka_message_t message = message_at(offset);
    return !cm_partitions_is_surprise(partitions, &message) ||
           cm_partitions_admit(partitions, &message, NULL);
}

// Returns how many were suspects.
static int read_messages(cm_partitions *partitions, int64_t first, int64_t end) {
    int suspects = 0;
    for (int64_t offset = first; offset < end; offset++) {
        const rd_kafka_message_t message = message_at(offset);
        assert_true(may_take(partitions, offset));
        suspects += cm_partitions_note(partitions, &message);
    }
    return suspects;
}

static bool rewind_if_replaced(cm_partitions *partitions) {
    cm_partitions_check_next(partitions, NULL);
    CM_AUTO(cm_kafka_offsets) replaced = cm_partitions_replaced(partitions);
    cm_partitions_rewind(partitions, replaced);
    return replaced->cnt > 0;
}

static int set_up(void **state) {
    (void)state;
    make_topic(10);
    broker.committed = broker.sought = RD_KAFKA_OFFSET_INVALID;
    broker.metadata[0] = '\0';
    return 0;
}

TEST(only_a_worker_that_died_leaves_suspects) {
    cm_partitions *first = start_worker();
    assert_int_equal(read_messages(first, 0, 4), 0);
    cm_partitions_close(first, assignment);
    assert_int_equal(broker.committed, 4);

    cm_partitions *dying = start_worker();
    assert_int_equal(read_messages(dying, 4, 6), 0);
    assert_int_equal(broker.committed, 4);

    cm_partitions *leaving_early = start_worker();
    assert_int_equal(read_messages(leaving_early, 4, 7), 3);
    cm_partitions_close(leaving_early, assignment);

    cm_partitions *last = start_worker();
    assert_int_equal(read_messages(last, 7, 8), 1);
    broker.end = 20; // What came since cannot have been in anyone's hands.
    assert_int_equal(read_messages(last, 8, 20), 2);
    cm_partitions *all[] = {first, dying, leaving_early, last};
    for (size_t i = 0; i < CM_COUNT(all); i++)
        cm_partitions_destroy(all[i]);
}

TEST(what_retention_took_is_counted_and_is_no_new_topic) {
    cm_counter *expired = cm_metrics_counter("", "crashmill_expired_total{topic=\"t\"}");
    cm_partitions *partitions = start_worker();
    uint64_t before = *expired;
    read_messages(partitions, 0, 3);
    broker.start = 8;
    assert_false(rewind_if_replaced(partitions));
    read_messages(partitions, 8, 10);
    assert_int_equal(*expired - before, 5);
    cm_partitions_destroy(partitions);
}

TEST(a_new_topic_of_any_length_is_read_from_its_start) {
    static const int64_t lengths[] = {0, 3, 10, 30};
    for (size_t i = 0; i < 2 * CM_COUNT(lengths); i++) {
        set_up(NULL);
        cm_partitions *partitions = start_worker();
        read_messages(partitions, 0, 5);
        assert_false(rewind_if_replaced(partitions));
        read_messages(partitions, 5, 10);
        assert_false(rewind_if_replaced(partitions));
        make_topic(lengths[i / 2]);
        if (i % 2) { // The next owner has only the note of the commit to go by.
            cm_partitions_close(partitions, assignment);
            cm_partitions_destroy(partitions);
            partitions = start_worker();
            assert_false(may_take(partitions, 10));
        }
        assert_true(rewind_if_replaced(partitions));
        assert_true(broker.committed == 0 && broker.sought == 0);
        read_messages(partitions, 0, broker.end);
        assert_false(rewind_if_replaced(partitions));
        cm_partitions_destroy(partitions);
    }
}

TEST(a_partition_whose_newest_messages_were_replaced_is_read_again) {
    cm_counter *expired = cm_metrics_counter("", "crashmill_expired_total{topic=\"t\"}");
    cm_partitions *partitions = start_worker();
    read_messages(partitions, 0, 10);
    cm_partitions_close(partitions, assignment);
    cm_partitions_destroy(partitions);
    broker.start = 3;
    broker.cut_at = 8;
    broker.end = 15;
    uint64_t before = *expired;
    partitions = start_worker();
    assert_true(!may_take(partitions, 10) && rewind_if_replaced(partitions));
    assert_true(broker.committed == 3 && broker.sought == 3);
    read_messages(partitions, 3, 15);
    assert_true(*expired == before && !rewind_if_replaced(partitions));
    cm_partitions_destroy(partitions);
}

TEST(an_offset_with_no_note_gets_a_bookmark_before_any_message_comes) {
    static const int64_t starts[] = {0, 6, 10}; // Retention has taken none, some or all.
    for (size_t i = 0; i < CM_COUNT(starts); i++) {
        set_up(NULL);
        broker.start = starts[i];
        broker.committed = 10;
        cm_partitions *partitions = start_worker();
        assert_true(may_take(partitions, 10));
        assert_false(rewind_if_replaced(partitions));
        assert_false(rewind_if_replaced(partitions));
        make_topic(30);
        assert_true(rewind_if_replaced(partitions));
        cm_partitions_destroy(partitions);
    }
}

TEST(the_notes_of_the_first_release_still_read) {
    static const struct {
        const char *metadata;
        int suspects;
    } cases[] = {{"closed", 0}, {"", 6}};
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        broker.committed = 4;
        snprintf(broker.metadata, sizeof broker.metadata, "%s", cases[i].metadata);
        cm_partitions *partitions = start_worker();
        assert_int_equal(read_messages(partitions, 4, 10), cases[i].suspects);
        assert_false(rewind_if_replaced(partitions));
        cm_partitions_destroy(partitions);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(only_a_worker_that_died_leaves_suspects, set_up),
        cmocka_unit_test_setup(what_retention_took_is_counted_and_is_no_new_topic, set_up),
        cmocka_unit_test_setup(a_new_topic_of_any_length_is_read_from_its_start, set_up),
        cmocka_unit_test_setup(a_partition_whose_newest_messages_were_replaced_is_read_again,
                               set_up),
        cmocka_unit_test_setup(an_offset_with_no_note_gets_a_bookmark_before_any_message_comes,
                               set_up),
        cmocka_unit_test_setup(the_notes_of_the_first_release_still_read, set_up),
    };
    assignment = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(assignment, "t", 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
