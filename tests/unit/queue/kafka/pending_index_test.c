#include "queue/kafka/pending_index.h"

#include <stdio.h>

#include "unit.h"

enum { PARTITIONS = 12, KEYS = 9000, RECORDS = 3 * KEYS };

static struct {
    char key[16];
    int number;
    cm_message message;
} records[RECORDS];
static int64_t ends[PARTITIONS], last_offsets[KEYS]; // -1 for a key that does not wait.
static size_t record_count;

static void append(int number, const char *value) {
    int32_t partition = number % PARTITIONS;
    char *key = records[record_count].key;
    snprintf(key, sizeof records->key, "ab/%d", 1000 + number);
    last_offsets[number] = value && *value ? ends[partition] : -1;
    records[record_count].number = number;
    records[record_count++].message = (cm_message){
        cm_str_of(key), cm_str_of(value), .partition = partition, .offset = ends[partition]++};
}

static const char *images_of(int number) {
    static const char *const lists[] = {"aa ", "aa bb ", "bbb ", ""};
    return lists[number % 4];
}

// Reads as the backlog does, and counts how often each key is given.
static void read_topic(cm_pending_index *index, int given[KEYS]) {
    memset(given, 0, KEYS * sizeof *given);
    for (size_t i = 0; i < record_count; i++)
        if (records[i].message.offset >=
            cm_pending_index_partition(index, records[i].message.partition)->noted_end)
            cm_pending_index_note(index, &records[i].message);
    for (size_t i = 0; i < record_count; i++) {
        const cm_message *record = &records[i].message;
        cm_pending_partition *in = cm_pending_index_partition(index, record->partition);
        if (record->offset < in->given_end || record->offset >= in->reports_end)
            continue;
        if (cm_pending_index_is_due(index, record, cm_str_of(images_of(records[i].number)))) {
            assert_int_equal(record->offset, last_offsets[records[i].number]);
            given[records[i].number]++;
        }
        in->given_end = record->offset + 1;
    }
}

TEST(every_pending_key_is_given_exactly_once) {
    static const char *const values[] = {"report", "report", NULL, ""};
    static int given[KEYS];
    CM_SCOPED(cm_pending_index) index = {0};
    for (int number = 0; number < KEYS - 1; number++)
        append(number, "report");
    while (record_count < RECORDS - 1)
        append((int)random_below(KEYS - 1), values[random_below(CM_COUNT(values))]);
    last_offsets[KEYS - 1] = -1;
    for (int reading = 0; reading < 3; reading++) {
        if (reading == 2)
            cm_pending_index_rewind(&index, NULL);
        read_topic(&index, given);
        for (int number = 0; number < KEYS; number++)
            assert_int_equal(given[number], reading != 1 && last_offsets[number] >= 0);
    }

    // Only those that wait for the image, or for any, and one that is new whatever it waits for.
    CM_SCOPED(cm_string_set) images = {0};
    cm_string_set_add(&images, cm_str_of("bb"));
    append(0, "report");
    cm_pending_index_rewind(&index, &images);
    read_topic(&index, given);
    for (int number = 0; number < KEYS; number++)
        assert_int_equal(given[number], number == 0 || (number % 2 && last_offsets[number] >= 0));
}

TEST(our_own_deletion_holds_before_it_can_be_read) {
    CM_SCOPED(cm_pending_index) index = {0};
    const cm_message record = {CM_LITERAL("p/r"), CM_LITERAL("report"), .partition = 1};
    cm_pending_index_note(&index, &record);
    assert_true(cm_pending_index_is_due(&index, &record, (cm_str){0}));
    assert_false(cm_pending_index_has(&index, 0, record.key));
    cm_pending_index_set(&index, 1, record.key, false);
    cm_pending_index_rewind(&index, NULL);
    assert_false(cm_pending_index_is_due(&index, &record, (cm_str){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pending_key_is_given_exactly_once),
        cmocka_unit_test(our_own_deletion_holds_before_it_can_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
