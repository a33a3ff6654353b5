// A worker's partitions and the ingester's results, each read through a power cut. These functions
// stand in for librdkafka's, for the topic reader and for the clock.
#include <stdio.h>
#include <time.h>

#include "queue/kafka/partitions.h"
#include "queue/kafka/sides.h"
#include "queue/kafka/topics.h"
#include "unit.h"

enum { PARTITIONS = 2, BUSY = 1, MARKER = '.', ABORTED = '-' };

// A log is a text with a character for each offset. A letter is a report.
static struct {
    char log[512];
    int64_t position, told_end; // Of the client that reads in bulk.
    bool is_started;
    int64_t committed;
    char metadata[256];
} parts[PARTITIONS];

// So many of the next calls fail.
typedef struct {
    int ranges, fetches, lookups, commits, seeks, drains;
} failures;

static struct {
    int64_t now_ms;
    failures failing;
    bool was_disconnected;
    int checked_partition, checks, seeks;
    int64_t checked_offset;
    int taken[128]; // For each letter.
} world;

static bool fails(int *left) { return *left > 0 && (*left)--; }
static int64_t end_of(int number) { return (int64_t)strlen(parts[number].log); }

static void write_from(int number, int64_t offset, const char *text) {
    snprintf(parts[number].log + offset, sizeof parts->log - (size_t)offset, "%s", text);
}

static rd_kafka_message_t *first_from(int number, int64_t offset, const char *skipped) {
    offset = offset > end_of(number) ? 0 : offset;
    offset += (int64_t)strspn(parts[number].log + offset, skipped);
    rd_kafka_message_t *message = cm_alloc(1, sizeof *message);
    *message = (rd_kafka_message_t){
        .partition = number, .offset = offset, .payload = parts[number].log + offset, .len = 1};
    if (offset == end_of(number))
        message->err = RD_KAFKA_RESP_ERR__PARTITION_EOF;
    return message;
}

// The busy partition comes first. An end is given once.
static rd_kafka_message_t *fetch_in_bulk(void) {
    for (int number = BUSY; number >= 0; number--) {
        rd_kafka_message_t *message = first_from(number, parts[number].position, ".-");
        if (parts[number].is_started &&
            (!message->err || message->offset != parts[number].told_end)) {
            parts[number].position = message->offset + !message->err;
            parts[number].told_end = message->err ? message->offset : -1;
            return message;
        }
        free(message);
    }
    return NULL;
}

static void move_to(int number, int64_t offset) {
    parts[number].position = offset;
    parts[number].told_end = -1;
    parts[number].is_started = true;
    world.seeks++;
}

static char bulk_reader, checker;

// NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)
#pragma GCC diagnostic ignored "-Wunused-parameter"
int clock_gettime(clockid_t clock, struct timespec *now) {
    *now = (struct timespec){world.now_ms / 1000, world.now_ms % 1000 * 1000000};
    return 0;
}

int nanosleep(const struct timespec *time, struct timespec *left) { return 0; }

int64_t rd_kafka_message_timestamp(const rd_kafka_message_t *message,
                                   rd_kafka_timestamp_type_t *type) {
    return 1;
}

rd_kafka_resp_err_t rd_kafka_message_headers(const rd_kafka_message_t *message,
                                             rd_kafka_headers_t **headers) {
    return RD_KAFKA_RESP_ERR__NOENT;
}

void rd_kafka_message_destroy(rd_kafka_message_t *message) { free(message); }
const char *rd_kafka_topic_name(const rd_kafka_topic_t *topic) { return "t"; }
char *rd_kafka_clusterid(rd_kafka_t *client, int timeout_ms) { return NULL; }

rd_kafka_resp_err_t rd_kafka_commit(rd_kafka_t *client, const cm_kafka_offsets *offsets,
                                    int is_async) {
    if (fails(&world.failing.commits))
        return RD_KAFKA_RESP_ERR__TIMED_OUT;
    for (int i = 0; i < offsets->cnt; i++) {
        const rd_kafka_topic_partition_t *each = &offsets->elems[i];
        parts[each->partition].committed = each->offset;
        snprintf(parts[each->partition].metadata, sizeof parts->metadata, "%.*s",
                 (int)each->metadata_size, (const char *)each->metadata);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t rd_kafka_committed(rd_kafka_t *client, cm_kafka_offsets *offsets,
                                       int timeout_ms) {
    if (fails(&world.failing.lookups))
        return RD_KAFKA_RESP_ERR__TIMED_OUT;
    for (int i = 0; i < offsets->cnt; i++) {
        rd_kafka_topic_partition_t *each = &offsets->elems[i];
        each->offset = parts[each->partition].committed;
        each->metadata = cm_strdup(parts[each->partition].metadata);
        each->metadata_size = strlen(each->metadata);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t rd_kafka_get_watermark_offsets(rd_kafka_t *client, const char *topic,
                                                   int32_t partition, int64_t *low, int64_t *high) {
    *low = 0;
    *high = end_of(partition);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_error_t *rd_kafka_seek_partitions(rd_kafka_t *client, cm_kafka_offsets *offsets,
                                           int timeout_ms) {
    if (fails(&world.failing.seeks))
        offsets->elems->err = RD_KAFKA_RESP_ERR__STATE;
    else
        move_to(offsets->elems->partition, offsets->elems->offset);
    return NULL;
}

bool cm_topics_prepare(cm_kafka *kafka, unsigned wanted, int64_t timeout_ms, cm_error *err) {
    kafka->topics[CM_TOPIC_GROUPED][0] = 't'; // The other topic has no partitions.
    return true;
}

void cm_topics_try_to_create(cm_kafka *kafka, cm_topic topic, const char *otherwise) {}

cm_topic_reader *cm_topic_reader_create(const cm_kafka *kafka, cm_reading reading, cm_error *err) {
    return (cm_topic_reader *)(reading == CM_READ_COMMITTED ? &bulk_reader : &checker);
}

bool cm_topic_reader_count_partitions(cm_topic_reader *reader, const char *topic, size_t *count,
                                      cm_error *err) {
    *count = *topic ? PARTITIONS : 0;
    return true;
}

bool cm_topic_reader_find_range(cm_topic_reader *reader, const char *topic, int32_t partition,
                                cm_offset_range *range, cm_error *err) {
    *range = (cm_offset_range){0, end_of(partition)};
    return partition == BUSY || !fails(&world.failing.ranges);
}

void cm_topic_reader_start(cm_topic_reader *reader, const char *topic, int32_t partition,
                           int64_t offset) {
    if ((char *)reader == &bulk_reader) {
        move_to(partition, offset);
    } else {
        world.checked_partition = partition;
        world.checked_offset = offset;
        world.checks++;
    }
}

rd_kafka_message_t *cm_topic_reader_poll(cm_topic_reader *reader, int timeout_ms) {
    if ((char *)reader == &bulk_reader)
        return fetch_in_bulk();
    if (world.checked_partition != BUSY && fails(&world.failing.fetches))
        return NULL;
    return first_from(world.checked_partition, world.checked_offset, ".");
}

void cm_topic_reader_stop(cm_topic_reader *reader) {
    for (int i = 0; (char *)reader == &bulk_reader && i < PARTITIONS; i++)
        parts[i].is_started = false;
}

bool cm_topic_reader_was_disconnected(cm_topic_reader *reader) {
    bool was_disconnected = world.was_disconnected;
    world.was_disconnected = false;
    return was_disconnected;
}

void cm_topic_reader_destroy(cm_topic_reader *reader) {}
rd_kafka_t *cm_topic_reader_client(cm_topic_reader *reader) { return NULL; }
// NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)

static cm_kafka_offsets *assignment;
static cm_partitions *worker;
static cm_results *ingester;

static void start_worker(void) {
    static const cm_stamp stamp = {"default/1", CM_NO_USER_KEY};
    worker = cm_partitions_create(NULL, "t", &stamp);
    cm_partitions_add(worker, assignment);
    for (int i = 0; i < PARTITIONS; i++)
        move_to(i, CM_MAX(parts[i].committed, 0));
}

static void stop_worker(void) {
    cm_partitions_close(worker, assignment);
    cm_partitions_destroy(worker);
    worker = NULL;
}

// One turn of the consumer's loop.
static void step_worker(bool is_check_due) {
    if (is_check_due)
        cm_partitions_check_next(worker, NULL);
    if (cm_topic_reader_was_disconnected(NULL))
        cm_partitions_doubt_all(worker);
    CM_AUTO(cm_kafka_offsets) replaced = cm_partitions_replaced(worker);
    if (replaced->cnt && !fails(&world.failing.drains))
        cm_partitions_rewind(worker, replaced);
    rd_kafka_message_t *message = fetch_in_bulk();
    if (message && (!cm_partitions_is_surprise(worker, message) ||
                    cm_partitions_admit(worker, message, NULL))) {
        cm_partitions_note(worker, message);
        world.taken[*(uint8_t *)message->payload]++;
    }
    free(message);
}

static void step_ingester(void) {
    cm_messages messages = {0};
    assert_true(ingester->read(ingester, &messages, &(cm_error){0}));
    for (size_t i = 0; i < messages.count; i++)
        world.taken[(uint8_t)messages.items[i].value.data[0]]++;
    ingester->discard(ingester, &messages);
    free(messages.items);
}

// Reads all there is, in no time.
static void read_on(void) {
    for (int i = 0; i < 300; i++)
        worker ? step_worker(false) : step_ingester();
}

static void let_routine_checks_run(void) {
    for (int i = 0; i < PARTITIONS; i++) {
        world.now_ms += CM_BOOKMARK_CHECK_MS;
        worker ? step_worker(true) : step_ingester();
        read_on();
    }
}

// The first partition's broker is away for two seconds, and the busy one's is not.
static void keep_busy(void) {
    for (int i = 0; i < 100; i++) {
        world.now_ms += 20;
        write_from(BUSY, end_of(BUSY), "z");
        read_on();
    }
}

static void start(bool is_worker, const char *log) {
    memset(parts, 0, sizeof parts);
    memset(&world, 0, sizeof world);
    world.now_ms = 100000;
    parts[0].committed = parts[BUSY].committed = RD_KAFKA_OFFSET_INVALID;
    write_from(0, 0, log);
    if (is_worker)
        start_worker();
    else
        ingester = cm_kafka_open_results(&(cm_kafka){0}.queue, 0, NULL, &(cm_error){0});
    read_on();
}

static void finish(void) {
    if (worker)
        stop_worker();
    else
        ingester->close(ingester);
}

static int count_untaken(void) {
    int count = 0;
    for (const char *each = parts[0].log; *each; each++)
        count += *each != MARKER && *each != ABORTED && !world.taken[(uint8_t)*each];
    return count;
}

typedef enum { SILENT, BRIEF, INSTANT, OTHERS_BUSY, DISCONNECTED, NEXT_OWNER } outage;

typedef struct {
    const char *name, *before, *after;
    outage outage;
    failures failing;
    bool needs_routine_check, repeats_nothing;
} power_cut;

static const power_cut cuts[] = {
    {"a silence", "abcd", "abEFGH", .outage = SILENT},
    {"a topic that is replaced in 60 ms", "abcd", "EFGHIJ", .outage = BRIEF},
    {"one that is replaced in no time", "abcd", "EFGHIJ", INSTANT, .needs_routine_check = true},
    {"another broker is busy", "abcd", "abEFGH", .outage = OTHERS_BUSY},
    {"what was fetched hides the silence", "abcd", "abEFGH", .outage = DISCONNECTED},
    {"no range", "abcd", "abEFGH", .failing.ranges = 30},
    {"no bookmark", "abcd", "abEFGH", .failing.fetches = 30},
    {"no answer, and no cut", "abcd", "abcdEF", .failing.fetches = 30, .repeats_nothing = true},
    {"no answer, and no seek", "abcd", "abcdEFG", .failing = {.fetches = 2, .seeks = 2},
     .repeats_nothing = true},
    {"no drain", "abcd", "abEFGH", .failing.drains = 10},
    {"no commit", "abcd", "abEFGH", .failing.commits = 10},
    {"no seek", "abcd", "abEFGH", .failing.seeks = 10},
    {"no note", "abcd", "abEFGH", NEXT_OWNER, .failing.lookups = 5},
    {"a marker", "ab.", "abCD", .repeats_nothing = true},
    {"an aborted transaction", "ab--.", "ab-CDEF", .repeats_nothing = true},
    {"a marker, and no later report", "ab.", "abC", .needs_routine_check = true,
     .repeats_nothing = true},
    {"a marker that the last owner passed", "ab.", "abCD", NEXT_OWNER, .repeats_nothing = true},
    {"an aborted transaction that stays", "ab--.", "ab--.C", .repeats_nothing = true},
};

static void read_through_cuts(bool is_worker) {
    int failed = 0;
    for (const power_cut *cut = cuts; cut < cuts + CM_COUNT(cuts); cut++) {
        start(is_worker, cut->before);
        if (cut->outage == OTHERS_BUSY)
            keep_busy();
        else if (cut->outage == DISCONNECTED)
            world.was_disconnected = true;
        else if (cut->outage != INSTANT)
            world.now_ms += cut->outage == BRIEF ? 60 : 2000;
        if (cut->outage == NEXT_OWNER && is_worker) {
            stop_worker();
            start_worker();
        }
        write_from(0, 0, cut->after);
        world.failing = cut->failing;
        read_on();
        if (cut->needs_routine_check)
            let_routine_checks_run();
        if (count_untaken() || (cut->repeats_nothing && world.taken['b'] != 1)) {
            print_error("%s: %d skipped, b taken %d times\n", cut->name, count_untaken(),
                        world.taken['b']);
            failed++;
        }
        finish();
    }
    assert_int_equal(failed, 0);
}

TEST(a_worker_skips_no_report) { read_through_cuts(true); }
TEST(the_ingester_skips_no_result) { read_through_cuts(false); }

TEST(steady_messages_need_no_check_and_markers_no_seek) {
    for (int is_worker = 0; is_worker < 2; is_worker++) {
        start(is_worker, "a.");
        world.checks = world.seeks = 0;
        keep_busy();
        assert_int_equal(world.checks, 0);
        write_from(0, 2, "b.");
        read_on();
        let_routine_checks_run();
        assert_true(world.taken['b'] == 1 && world.seeks == 0);
        finish();
    }
}

TEST(one_check_clears_a_short_silence_for_all_partitions) {
    for (int is_worker = 0; is_worker < 2; is_worker++) {
        start(is_worker, "a");
        write_from(BUSY, 0, "y");
        read_on();
        world.checks = 0;
        world.now_ms += 60;
        write_from(0, 1, "b");
        write_from(BUSY, 1, "z");
        read_on();
        assert_true(world.checks == 1 && count_untaken() == 0);
        finish();
    }
}

TEST(a_partition_that_was_empty_clears_no_silence_in_which_its_topic_was_replaced) {
    for (int is_worker = 0; is_worker < 2; is_worker++) {
        start(is_worker, "ab");
        for (int i = 0; i < 2; i++) {
            world.now_ms += 60;
            write_from(BUSY, i, "z");
            read_on();
        }
        write_from(0, 0, "CDE");
        read_on();
        assert_int_equal(count_untaken(), 0);
        finish();
    }
}

TEST(what_an_operator_skipped_stays_skipped) {
    start(true, "a");
    stop_worker();
    write_from(0, 1, "bcd");
    parts[0].committed = 3;
    parts[0].metadata[0] = '\0';
    for (int owner = 0; owner < 2; owner++) {
        start_worker();
        read_on();
        let_routine_checks_run();
        stop_worker();
    }
    assert_true(world.taken['d'] == 1 && count_untaken() == 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_skips_no_report),
        cmocka_unit_test(the_ingester_skips_no_result),
        cmocka_unit_test(steady_messages_need_no_check_and_markers_no_seek),
        cmocka_unit_test(one_check_clears_a_short_silence_for_all_partitions),
        cmocka_unit_test(
            a_partition_that_was_empty_clears_no_silence_in_which_its_topic_was_replaced),
        cmocka_unit_test(what_an_operator_skipped_stays_skipped),
    };
    assignment = rd_kafka_topic_partition_list_new(PARTITIONS);
    rd_kafka_topic_partition_list_add_range(assignment, "t", 0, PARTITIONS - 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
