#include "groups/groups_fixture.h"

// Ingests, and drops the alerts.
static void ingest_unheard(void) {
    ingest();
    take_alerts();
}

TEST(groups_are_new_or_back_and_alert_once) {
    start();
    give_release("1.8", "steady fixed", 30);
    ingest();
    give_release("1.9", "steady", 20);
    ingest();
    assert_string_equal(take_alerts(), "");
    for (int i = 0; i < 2; i++) {
        give_release("1.10", "steady fixed fresh", 0);
        ingest();
        assert_string_equal(take_alerts(), i ? "" : "back fixed 1.10, new fresh 1.10");
        assert_string_equal(marks(), "back fixed 1.10, new fresh 1.10");
    }
    // Late crashes of old releases take the marks back, and raise nothing themselves.
    give_release("1.9", "fixed fresh rare", 0);
    ingest();
    assert_string_equal(take_alerts(), "");
    assert_string_equal(marks(), "");
}

TEST(failures_small_betas_and_unordered_names_are_no_evidence) {
    start();
    give(.failure = "missing_symbols", .images = "app", .release = "0.9", .ago = 40 * DAY);
    give_many(30, (test_result){"common main", .release = "1.0", .ago = 30 * DAY});
    give_release("1.1-beta", "other", 20);
    give_release("1.1", "common", 0);
    give_release("dev", "trial", 0);
    ingest();
    assert_string_equal(take_alerts(), "");
}

TEST(expired_crashes_do_not_make_a_group_new) {
    start();
    give_release("1", "old", 40);
    give_release("1", "other", 20);
    give_release("2", "old", 0);
    ingest_unheard();
    give_release("2", "old", 0);
    ingest_keeping(30);
    assert_string_equal(take_alerts(), "");
    assert_string_equal(joined(group_named("old").figures.releases, " "), "2");
}

TEST(a_group_that_expired_whole_is_not_new_again) {
    start();
    give_release("1", "old", 40);
    give_release("1", "other", 20);
    ingest();
    give_release("2", "brief", 10);
    ingest();
    assert_string_equal(take_alerts(), "new brief 2");
    give_release("1", "other", 2);
    ingest_keeping(5);
    assert_string_equal(counts(), "other 1");
    give_release("2", "old brief fresh", 0);
    ingest_keeping(5);
    assert_string_equal(take_alerts(), "new fresh 2");
    assert_string_equal(counts(), "brief 1, fresh 1, old 1, other 1");
}

TEST(a_slow_clock_moves_no_release) {
    static const struct {
        int64_t days;
        bool is_received;
    } cases[] = {{7300, true}, {25, true}, {7300, false}};
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        start();
        give_release("aaaf", "a", 20);
        give_release("bbbf", "a b", 10);
        give_release("cccf", "a", 1);
        ingest_unheard();
        give("a main", .ago = cases[i].days * DAY, .release = "cccf",
             .received_at = cases[i].is_received ? stamp(now) : NULL);
        ingest();
        give_release("cccf", "fresh", 0);
        ingest();
        assert_string_equal(take_alerts(), "new fresh cccf");
        assert_string_equal(joined(group_named("a").figures.releases, " "), "aaaf bbbf cccf");
    }
}

TEST(a_slow_clock_gives_a_project_no_history) {
    start();
    give_many(12, (test_result){"a main", .release = "1"});
    give("a main", .ago = 7300 * DAY, .received_at = stamp(now));
    ingest();
    assert_string_equal(take_alerts(), "new a 1"); // As a first crash, and not as a spike.
    assert_string_equal(marks(), "");
}

TEST(a_stray_version_hides_nothing_and_brings_nothing_back) {
    static const char *const strays[] = {"3.0-beta", "9999"};
    for (size_t i = 0; i < CM_COUNT(strays); i++) {
        start();
        give_release("1.0", "a", 30);
        give_release(strays[i], "a", 20);
        ingest();
        give_release("1.5", "b", 15);
        give_release("2.0", "b", 9);
        ingest();
        give_release("2.0", "b fresh", 0);
        give_release("1.5", "rare", 0);
        ingest();
        assert_string_equal(take_alerts(), "new fresh 2.0");
        assert_string_equal(marks(), "new fresh 2.0");
    }
}

TEST(releases_are_ordered_as_versions_or_else_by_time) {
    static const struct {
        const char *name, *order;
        int step; // Versions arrive last first, so that time cannot explain their order.
    } cases[] = {
        {"versions", "v1.9 v1.10-beta2 v1.10-rc1 v1.10 v1.10+4 v1.10.1 app@2.0", 1},
        {"builds", "98 99 100", 1},
        {"commits", "f00d 0bad 9abc", -1},
    };
    start();
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        int days = 9;
        for (cm_str rest = cm_str_of(cases[i].order); rest.size; days += cases[i].step)
            give(cases[i].name, .project = cases[i].name, .ago = days * DAY,
                 .release = cm_arena_copy(&arena, cm_str_next_word(&rest)).data);
        ingest();
    }
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        assert_string_equal(joined(group_named(cases[i].name).figures.releases, " "),
                            cases[i].order);
}

// The test may run into the next hour, where the hour before still counts.
TEST(a_spike_is_many_crashes_and_far_more_than_usual) {
    start();
    for (int hours = 1; hours <= 26; hours++) {
        give_many(3, (test_result){"leaps", .ago = hours * HOUR});
        give_many(3, (test_result){"grows", .ago = hours * HOUR});
        give_many(20, (test_result){"busy", .ago = hours * HOUR});
    }
    give_many(15, (test_result){.names = "leaps"});
    give_many(14, (test_result){.names = "grows"});
    give_many(30, (test_result){.names = "busy"});
    give_many(9, (test_result){.names = "few"});
    give_many(50, (test_result){"past", .ago = 5 * HOUR});
    give_many(50, (test_result){"first", .project = "just set up"});
    ingest();
    assert_string_equal(take_alerts(), "new few, new first, new past, spiking leaps");
    assert_string_equal(marks(), "spiking leaps");
    give_many(40, (test_result){.names = "leaps"});
    give(.names = "few");
    ingest();
    assert_string_equal(take_alerts(), "spiking few");
}

TEST(a_crash_that_other_rules_move_raises_no_alert) {
    // The low 32 bits of XXH3 are the same for the second pair.
    static const char *const rules[][2] = {{"default/1", "strict/1"}, {"ours/15905", "ours/24478"}};
    for (size_t i = 0; i < CM_COUNT(rules); i++) {
        start();
        give_release("1", "other", 9);
        give("f main", .id = "c", .release = "2", .rules = rules[i][0]);
        ingest_unheard();
        give("g", .id = "c", .release = "2", .rules = rules[i][1]);
        ingest();
        assert_string_equal(take_alerts(), "");
        assert_string_equal(marks(), "regrouped g");
    }
}

TEST(a_new_bug_alerts_when_it_resolves_under_other_rules) {
    static const test_result earlier[] = {
        {.failure = "missing_symbols", .images = "app", .id = "c", .release = "2"},
        {"other main", .provisional = true, .id = "c", .release = "2"},
    };
    for (size_t i = 0; i < CM_COUNT(earlier); i++) {
        start();
        give_release("1", "other", 9);
        give_result(earlier[i]);
        ingest_unheard();
        give("g", .id = "c", .release = "2", .rules = "strict/1");
        ingest();
        assert_string_equal(take_alerts(), "new g 2");
        assert_string_equal(marks(), "new g 2");
    }
}

TEST(samples_tell_a_regrouped_stack_from_a_new_bug) {
    static const struct {
        const char *names, *stack, *rules, *marks;
    } cases[] = {
        {"draw main", "free check draw main", "other/1", "regrouped draw"},
        {"free check draw main", NULL, "other/1", "regrouped free"},
        {"bug check draw main", NULL, "other/1", "new bug 2"},
        {"draw main", NULL, "other/1", "new draw 2"},
        {"check main", NULL, "other/1", "new check 2"},
        {"free check draw main", NULL, "default/1", "new free 2"},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        start();
        give("check draw main", "free check draw main", .release = "1", .ago = 3 * DAY);
        ingest();
        give(cases[i].names, cases[i].stack, .release = "2", .rules = cases[i].rules);
        ingest();
        assert_string_equal(marks(), cases[i].marks);
    }
}

TEST(an_alert_says_that_users_are_unknown) {
    start();
    give_release("1", "old", 9);
    give_release("2", "fresh", 0);
    ingest();
    json_t *bodies = take_bodies();
    int users_known = -1;
    assert_int_equal(json_unpack(bodies, "[{s{sb}}!]", "group", "users_known", &users_known), 0);
    assert_false(users_known);
    json_decref(bodies);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_are_new_or_back_and_alert_once),
        cmocka_unit_test(failures_small_betas_and_unordered_names_are_no_evidence),
        cmocka_unit_test(expired_crashes_do_not_make_a_group_new),
        cmocka_unit_test(a_group_that_expired_whole_is_not_new_again),
        cmocka_unit_test(a_slow_clock_moves_no_release),
        cmocka_unit_test(a_slow_clock_gives_a_project_no_history),
        cmocka_unit_test(a_stray_version_hides_nothing_and_brings_nothing_back),
        cmocka_unit_test(releases_are_ordered_as_versions_or_else_by_time),
        cmocka_unit_test(a_spike_is_many_crashes_and_far_more_than_usual),
        cmocka_unit_test(a_crash_that_other_rules_move_raises_no_alert),
        cmocka_unit_test(a_new_bug_alerts_when_it_resolves_under_other_rules),
        cmocka_unit_test(samples_tell_a_regrouped_stack_from_a_new_bug),
        cmocka_unit_test(an_alert_says_that_users_are_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
