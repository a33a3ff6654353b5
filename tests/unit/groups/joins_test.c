#include "groups/groups_fixture.h"
#include "groups/query/helpers.h"

static void give_f(const char *release, int line, const char *names) {
    give(names, .culprit = "f", .line = line, .release = release,
         .ago = strcmp(release, "1") == 0 ? 9 * DAY : 0);
}

static bool are_joined(int a, int b) {
    assert_true(family_with("f", a).group.id);
    return family_with("f", a).group.id == family_with("f", b).group.id;
}

TEST(a_line_that_moves_raises_no_alert_until_both_lines_crash_in_one_build) {
    start();
    give_f("1", 20, "f g main");
    ingest();
    give_f("2", 24, "f g timer");
    assert_string_equal(alerts_of_ingest(), "");
    assert_string_equal(families(), "f:24 2");
    assert_string_equal(family_with("f", 24).group.name.data, family_id_of("f", 20));
    assert_int_equal(family_with("f", 20).ids.count, 2);
    give_f("2", 20, "f g main");
    assert_string_equal(alerts_of_ingest(), "new f:24 2");
    assert_string_equal(families(), "f:20 2, f:24 1");
}

TEST(a_join_needs_one_function_a_shared_caller_and_no_common_build) {
    static const struct {
        const char *name;
        test_result second;
        bool joins;
    } cases[] = {
        {"another build", {"f g", .culprit = "f", .build = "b", .release = "1"}, true},
        {"one build", {"f g", .culprit = "f", .build = "a", .release = "2"}, false},
        {"another caller", {"f h", .culprit = "f", .build = "b"}, false},
        {"through a helper", {"get app!f g", .culprit = "f", .build = "b"}, true},
        {"another instance", {"f g", .culprit = "f<long>(long)", .build = "b"}, true},
        {"another function", {"e g", .culprit = "e", .build = "b"}, false},
        {"another folder", {"f g", .culprit = "f", .build = "b", .file = "C:\\b\\f.c"}, true},
        {"another file", {"f g", .culprit = "f", .build = "b", .file = "/a/e.c"}, false},
        {"another project", {"f g", .culprit = "f", .build = "b", .project = "player"}, false},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        start();
        give("f g", .culprit = "f", .line = 20, .build = "a", .release = "1", .file = "/a/f.c");
        test_result second = cases[i].second;
        second.line = 30;
        give_result(second);
        ingest();
        if ((cm_query_families(selecting(&everything)).count == 1) != cases[i].joins)
            fail_msg("%s: %s", cases[i].name, families());
    }
}

TEST(a_pasted_stack_joins_the_dumps_of_its_line_while_it_has_no_other) {
    for (int has_id = 0; has_id < 2; has_id++) {
        start();
        test_result pasted = {"f g",          .culprit = "f",    .line = 40,
                              .release = "1", .is_pasted = true, .build = has_id ? "a" : NULL};
        give("f g", .culprit = "f", .line = 20, .release = "1", .build = "a");
        give_result(pasted);
        ingest();
        assert_string_equal(families(), "f:20 1, f:40 1");
        give("f h", .culprit = "f", .line = 40, .release = "1", .build = "a");
        ingest();
        assert_string_equal(families(), "f:20 1, f:40 2");
        pasted.line = 60;
        give_many(2, pasted);
        ingest();
        assert_string_equal(families(), "f:20 1, f:40 1, f:60 3");
    }
}

// Each bug's new line is nearer to its neighbour's old one than to its own.
TEST(bugs_that_all_move_keep_their_order_however_they_arrive) {
    enum { BUGS = 3, RELEASES = 3 };
    for (int round = 0; round < 30; round++) {
        int order[BUGS * RELEASES] = {0};
        for (int i = 0; i < BUGS * RELEASES; i++) {
            size_t at = random_below((uint64_t)i + 1);
            order[i] = order[at];
            order[at] = i;
        }
        start();
        for (int i = 0; i < BUGS * RELEASES; i++) {
            int bug = order[i] % BUGS, release = order[i] / BUGS;
            give_f(text("%d", release + 1), 20 + bug * 20 + release * 17, "f g main");
            if (random_below(2))
                ingest();
        }
        ingest();
        for (int a = 0; a < BUGS * RELEASES; a++)
            for (int b = 0; b < a; b++)
                assert_int_equal(are_joined(20 + a % BUGS * 20 + a / BUGS * 17,
                                            20 + b % BUGS * 20 + b / BUGS * 17),
                                 a % BUGS == b % BUGS);
    }
}

TEST(of_several_candidates_the_same_signature_wins_and_then_the_nearest_line) {
    for (int has_own_path = 0; has_own_path < 2; has_own_path++) {
        start();
        give_f("1", 20, "f g main");
        ingest();
        give_f("2", 23, has_own_path ? "f g timer" : "f g main");
        give_f("2", 60, "f g main");
        assert_string_equal(alerts_of_ingest(), has_own_path ? "new f:23 2" : "new f:60 2");
    }
}

TEST(a_join_outlasts_the_crashes_that_expire) {
    start();
    give_f("1", 20, "f g main");
    give_release("1", "other", 2);
    ingest();
    ingest_keeping(5);
    give_f("2", 24, "f g main");
    assert_string_equal(alerts_of_ingest(), "");
    assert_string_equal(families(), "f:24 1, other 1");
}

TEST(one_bug_alerts_once_by_all_its_paths_and_a_second_in_its_signature_too) {
    start();
    give_release("1", "other", 9);
    give_f("2", 20, "f g main");
    give_f("2", 20, "f h main");
    assert_string_equal(alerts_of_ingest(), "new f:20 2");
    give_f("2", 20, "f timer");
    assert_string_equal(alerts_of_ingest(), "");
    give_f("2", 21, "f g main");
    assert_string_equal(alerts_of_ingest(), "new f:21 2");
    for (int i = 0; i < 12; i++)
        give_f("2", 20, text("f path%d", i));
    assert_string_equal(alerts_of_ingest(), "spiking f:20");
}

static const char *suggested(void) {
    CM_SCOPED(cm_buf) rules = {0};
    cm_helpers helpers = cm_query_helpers(db, (cm_str){0}, &arena);
    for (size_t i = 0; i < helpers.count; i++)
        cm_buf_add_str(&rules, helpers.items[i].rule);
    return text("%s", cm_buf_cstr(&rules));
}

TEST(a_function_with_five_callers_is_suggested_and_accepting_it_is_no_news) {
    start();
    for (int i = 0; i < 5; i++) {
        assert_string_equal(suggested(), "");
        give_f("1", 20, text("f caller%d main", i));
        give_f("1", 20, text("f caller%d timer", i));
        give(text("* caller%d", i), .culprit = "*", .release = "1");
        ingest();
    }
    assert_string_equal(suggested(), "helper f");
    take_alerts();
    give("f caller0 main", .culprit = "caller0", .line = 7, .release = "2", .rules = "ours");
    assert_string_equal(alerts_of_ingest(), "");
    assert_string_equal(suggested(), "");
    give("f caller0 main", .culprit = "caller0", .line = 8, .release = "2", .rules = "ours");
    assert_string_equal(alerts_of_ingest(), "new caller0:8 2");
}

TEST(unresolved_crashes_alert_and_then_move_to_their_family) {
    start();
    give_release("1", "other", 30);
    give(.failure = "missing_symbols", .images = "past", .offset = "0", .ago = 30 * DAY);
    test_result crash = {
        .failure = "missing_symbols", .images = "app", .offset = "1", .release = "2"};
    for (int i = 0; i < 10; i++) {
        crash.id = text("%d", i);
        give_result(crash);
        assert_string_equal(alerts_of_ingest(), i % 9 ? "" : "unresolved app 2");
    }
    cm_families unresolved = cm_query_failure_list(selecting(&everything)).unresolved;
    assert_int_equal(unresolved.count, 2);
    assert_int_equal(unresolved.items[0].group.figures.count, 10);
    for (int i = 0; i < 10; i++)
        give("f g", .culprit = "f", .line = 20, .release = "2", .id = text("%d", i));
    assert_string_equal(alerts_of_ingest(), "new f:20 2, spiking f:20");
    assert_int_equal(cm_query_failure_list(selecting(&everything)).unresolved.count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_that_moves_raises_no_alert_until_both_lines_crash_in_one_build),
        cmocka_unit_test(a_join_needs_one_function_a_shared_caller_and_no_common_build),
        cmocka_unit_test(a_pasted_stack_joins_the_dumps_of_its_line_while_it_has_no_other),
        cmocka_unit_test(bugs_that_all_move_keep_their_order_however_they_arrive),
        cmocka_unit_test(of_several_candidates_the_same_signature_wins_and_then_the_nearest_line),
        cmocka_unit_test(a_join_outlasts_the_crashes_that_expire),
        cmocka_unit_test(one_bug_alerts_once_by_all_its_paths_and_a_second_in_its_signature_too),
        cmocka_unit_test(a_function_with_five_callers_is_suggested_and_accepting_it_is_no_news),
        cmocka_unit_test(unresolved_crashes_alert_and_then_move_to_their_family),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
