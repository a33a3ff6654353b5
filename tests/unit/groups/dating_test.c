#include "groups/ingest/dating.h"

#include "groups/groups_fixture.h"
#include "groups/ingest/result_consumer.h"
#include "wrong_clock.h"

static const char *const never_set[] = {"1970-01-01T00:02:00Z", "1980-01-06T00:00:09Z",
                                        "2000-01-01T08:00:00Z"};

static void assert_dated_by_its_reading(const char *function) {
    assert_in_range(group_named(function).figures.last_seen, now, cm_db_now());
}

TEST(a_crash_has_its_timestamp_unless_that_cannot_be_true) {
    static const char received[] = "2025-03-01T10:00:00Z", late[] = "2025-02-01T10:00:00Z",
                      future[] = "2200-01-01T00:00:00Z";
    static const struct {
        const char *name, *timestamp, *received_at, *dated;
    } cases[] = {
        {"zone", "2025-03-01T11:00:00.5+01:00", NULL, received},
        {"seconds", "1740823200.25", NULL, received},
        {"milliseconds", "1740823200000", NULL, received},
        {"none", "", received, received},
        {"fast", "2031-01-01T00:00:00Z", received, received},
        {"late", late, received, late},
        {"server", received, future, received},
        {"unreadable", "yesterday", NULL, NULL},
        {"future", future, NULL, NULL},
        {"both", future, future, NULL},
    };
    start();
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        give(cases[i].name, .timestamp = cases[i].timestamp, .received_at = cases[i].received_at);
    ingest();
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        if (cases[i].dated)
            assert_string_equal(stamp(group_named(cases[i].name).figures.last_seen),
                                cases[i].dated);
        else
            assert_dated_by_its_reading(cases[i].name);
}

TEST(how_early_a_timestamp_may_be_depends_on_what_is_known_of_the_arrival) {
    const int64_t arrival = 1800000000;
    const struct {
        const char *name;
        int64_t before;
        bool is_received, is_from_topic, counts;
    } cases[] = {
        {"received within 90 days", 90 * DAY, true, true, true},
        {"received later", 90 * DAY + 1, true, true, false},
        {"an hour fast", -HOUR, true, true, true},
        {"faster", -HOUR - 1, true, true, false},
        {"a message within 360 days", 360 * DAY, false, true, true},
        {"a later message", 360 * DAY + 1, false, true, false},
        {"a file of any age", 20 * YEAR, false, false, true},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        const cm_result_summary summary = {.timestamp = arrival - cases[i].before,
                                           .received_at = cases[i].is_received ? arrival : 0};
        int64_t time = cm_dating_of(&summary, arrival, cases[i].is_from_topic).time;
        if (time != (cases[i].counts ? summary.timestamp : summary.received_at))
            fail_msg("%s: %s", cases[i].name, stamp(time));
    }
}

TEST(a_wrong_clocks_crash_spikes_and_is_kept) {
    static const int years[] = {-9, -1, 1, 9}, days_offline[] = {3, 20, 55};
    start();
    for (size_t i = 0; i < 2 * CM_COUNT(never_set); i++)
        give("wrong", .timestamp = never_set[i / 2], .received_at = stamp(now));
    for (size_t i = 0; i < 2 * CM_COUNT(years); i++)
        give("wrong", .ago = years[i / 2] * YEAR, .received_at = stamp(now));
    for (size_t i = 0; i < CM_COUNT(days_offline); i++)
        give(text("offline%zu", i), .ago = days_offline[i] * DAY, .received_at = stamp(now));
    give("usual", .ago = 2 * DAY);
    ingest_keeping(60);
    assert_string_equal(counts(), "offline0 1, offline1 1, offline2 1, usual 1, wrong 14");
    assert_string_equal(marks(), "spiking wrong");
    assert_int_equal(group_named("wrong").figures.first_seen, now);
    assert_int_equal(group_named("wrong").figures.last_seen, now);
    for (size_t i = 0; i < CM_COUNT(days_offline); i++) {
        cm_figures figures = group_named(text("offline%zu", i)).figures;
        assert_int_equal(figures.first_seen, now - days_offline[i] * DAY);
        assert_int_equal(figures.last_seen, figures.first_seen);
    }
}

TEST(an_old_file_keeps_its_times_unless_the_clock_was_never_set) {
    start();
    give("old", .ago = 12 * YEAR);
    for (size_t i = 0; i < CM_COUNT(never_set); i++)
        give(never_set[i], .timestamp = never_set[i]);
    ingest();
    assert_int_equal(group_named("old").figures.last_seen, now - 12 * YEAR);
    for (size_t i = 0; i < CM_COUNT(never_set); i++)
        assert_dated_by_its_reading(never_set[i]);
}

static int64_t message_time;

static bool read_queued(cm_results *results, cm_messages *messages, cm_error *err) {
    (void)results;
    (void)err;
    for (cm_str rest = cm_buf_str(&queued), line; cm_str_next_line(&rest, &line);)
        CM_VEC_PUSH(messages, ((cm_message){.value = line, .time_ms = message_time * 1000}));
    queued.size = 0;
    return true;
}

static void discard(cm_results *results, cm_messages *messages) {
    (void)results;
    messages->count = 0;
}

// Counts the queued results as messages that were written at `time`.
static void ingest_topic(int64_t time, uint64_t days) {
    message_time = time;
    cm_results results = {.read = read_queued, .discard = discard};
    CM_AUTO(cm_writer) writer = cm_writer_create(db, days);
    CM_AUTO(cm_result_consumer) consumer = cm_result_consumer_create(&results);
    const cm_result_batch *batch = cm_result_consumer_next(consumer);
    for (size_t i = 0; i < batch->results.count; i++)
        cm_writer_count(writer, &batch->results.items[i].summary, batch->results.items[i].result);
    assert_true(cm_writer_expire(writer, &(cm_error){0}));
}

TEST(one_wrong_clock_among_the_servers_misdates_and_drops_nothing) {
    const struct {
        int64_t ingester, worker;
        bool is_file;
    } errors[] = {{-4 * YEAR, 0, false}, {-50 * YEAR, 0, false}, {4 * YEAR, 0, false},
                  {0, 4 * YEAR, false},  {0, -4 * YEAR, false},  {-4 * YEAR, 0, true}};
    for (size_t i = 0; i < CM_COUNT(errors); i++) {
        start();
        give("fresh", .received_at = stamp(now));
        give("offline", .ago = 20 * DAY, .received_at = stamp(now));
        seconds_ahead = errors[i].ingester;
        if (errors[i].is_file)
            ingest_keeping(30);
        else
            ingest_topic(now + errors[i].worker, 30);
        seconds_ahead = 0;
        give("later", .ago = 0);
        ingest_keeping(30);
        assert_string_equal(counts(), "fresh 1, later 1, offline 1");
        assert_int_equal(group_named("fresh").figures.last_seen, now);
        assert_int_equal(group_named("offline").figures.last_seen, now - 20 * DAY);
    }
}

TEST(a_message_dates_a_crash_with_no_time_and_proves_no_other_old) {
    start();
    give("unset", .timestamp = never_set[0]);
    seconds_ahead = -4 * YEAR;
    ingest_topic(now, 30);
    seconds_ahead = 0;
    give("timeless", .timestamp = "");
    give("young", .ago = 29 * DAY, .received_at = stamp(now + 4 * YEAR));
    ingest_topic(now + 4 * YEAR, 30);
    assert_string_equal(counts(), "timeless 1, unset 1, young 1");
    assert_int_equal(group_named("unset").figures.last_seen, now);
    assert_int_equal(group_named("young").figures.last_seen, now - 29 * DAY);
}

TEST(retention_follows_the_ingesters_clock_only_as_far_as_results_confirm_it) {
    seconds_ahead = 0;
    start();
    give("old", .ago = 31 * DAY);
    give("young", .ago = 29 * DAY);
    ingest();
    seconds_ahead = 2 * DAY;
    ingest_keeping(30);
    assert_string_equal(counts(), "young 1");
    give("confirming", .ago = -2 * DAY);
    ingest_keeping(30);
    assert_string_equal(counts(), "confirming 1");
    seconds_ahead = 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_has_its_timestamp_unless_that_cannot_be_true),
        cmocka_unit_test(how_early_a_timestamp_may_be_depends_on_what_is_known_of_the_arrival),
        cmocka_unit_test(a_wrong_clocks_crash_spikes_and_is_kept),
        cmocka_unit_test(an_old_file_keeps_its_times_unless_the_clock_was_never_set),
        cmocka_unit_test(one_wrong_clock_among_the_servers_misdates_and_drops_nothing),
        cmocka_unit_test(a_message_dates_a_crash_with_no_time_and_proves_no_other_old),
        cmocka_unit_test(retention_follows_the_ingesters_clock_only_as_far_as_results_confirm_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
