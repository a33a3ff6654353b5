#include "groups/groups_fixture.h"

static void give_old(const char *names, int line) {
    give(names, .line = line, .release = "1", .ago = 9 * DAY);
}

static void give_new(const char *names, int line) {
    give(names, .culprit = "f", .line = line, .release = "2");
}

TEST(old_crashes_join_the_family_of_their_bug_in_either_order) {
    static const struct {
        const char *name, *old, *names, *stack;
        int line;
        bool is_known;
    } cases[] = {
        {"the same signature", "f g main", "f g main", NULL, 20, true},
        {"its line moved", "f g main", "f g main", NULL, 25, true},
        {"through a helper", "get f g main", "get f g main", NULL, 25, true},
        {"frames that are noise now", "at check f g main", "f g main", "at check f g main", 25,
         true},
        {"noise below it", "f invoke g main", "f g main", "f invoke g main", 25, true},
        {"another path to the line", "f h main", "f g main", NULL, 20, true},
        {"another path to its caller", "f g timer", "f g main", NULL, 25, true},
        {"another caller and line", "f h main", "f g main", NULL, 25, false},
        {"a bug in what it calls", "e f g main", "f g main", NULL, 20, false},
        {"a bug in its caller", "g main", "f g main", NULL, 20, false},
    };
    for (size_t i = 0; i < CM_COUNT(cases) * 2; i++) {
        size_t at = i / 2, is_late = i % 2;
        start();
        if (!is_late) {
            give_old(cases[at].old, 20);
            ingest();
        }
        give(cases[at].names, cases[at].stack, .culprit = "f", .line = cases[at].line,
             .release = "2");
        const char *alerts = alerts_of_ingest();
        if (is_late) {
            give_old(cases[at].old, 20);
            ingest();
        }
        if (family_with("f", cases[at].line).group.figures.count != 1 + cases[at].is_known ||
            (!is_late && (*alerts == '\0') != cases[at].is_known))
            fail_msg("%s, %zu: %s; %s", cases[at].name, is_late, families(), alerts);
    }
}

TEST(a_second_bug_in_a_known_signature_is_news) {
    for (int line = 20; line <= 25; line += 5) {
        start();
        give_old("f g main", 20);
        give_old("f g timer", 20);
        give_new("f g main", line);
        assert_string_equal(alerts_of_ingest(), "");
        give_new("f g main", 12);
        assert_string_equal(alerts_of_ingest(), "new f:12 2");
        assert_string_equal(families(), text("f:12 1, f:%d 3", line));
    }
}

TEST(a_second_bug_that_came_first_is_news_once_the_known_one_shows) {
    start();
    give_old("at f g main", 20);
    give("f g main", "at f g main", .culprit = "f", .line = 40, .release = "2");
    assert_string_equal(alerts_of_ingest(), "");
    give("f g main", "at f g main", .culprit = "f", .line = 20, .release = "2");
    assert_string_equal(alerts_of_ingest(), "new f:40 2");
    assert_string_equal(families(), "f:20 2, f:40 1");
}

TEST(two_bugs_that_the_samples_show_are_both_known) {
    for (int shift = 0; shift <= 3; shift += 3) {
        start();
        give_old("f g main", 20);
        give_old("f g main", 40);
        for (int line = 20; line <= 60; line += 20) {
            give_new("f g main", line + shift);
            assert_string_equal(alerts_of_ingest(),
                                line < 60 ? "" : text("new f:%d 2", 60 + shift));
        }
    }
}

TEST(a_bug_that_the_samples_may_have_missed_is_news_only_if_it_comes_later) {
    for (int round = 0; round < 4; round++) {
        bool is_all_sampled = round % 2;
        const char *stack = round / 2 ? "at f g main" : "f g main";
        start();
        for (int i = is_all_sampled; i < 4; i++)
            give_old(stack, 20);
        ingest();
        for (int line = 20; line <= 40; line += 20)
            give("f g main", stack, .culprit = "f", .line = line, .release = "2");
        assert_string_equal(alerts_of_ingest(), is_all_sampled ? "new f:40 2" : "");
        give("f g main", stack, .culprit = "f", .line = 60, .release = "2");
        assert_string_equal(alerts_of_ingest(), "new f:60 2");
    }
}

TEST(alerts_that_old_crashes_raised_are_not_raised_again) {
    start();
    give_release("1", "other", 9);
    give_many(10, (test_result){"f g main", .line = 20, .release = "2"});
    assert_string_equal(alerts_of_ingest(), "new f:20 2, spiking f:20");
    give_many(10, (test_result){"f g main", .culprit = "f", .line = 20, .release = "2"});
    assert_string_equal(alerts_of_ingest(), "");
    assert_string_equal(family_with("f", 20).group.new_in.data, "2");
}

TEST(a_signature_that_expired_is_still_known) {
    start();
    give_old("f g main", 20);
    give_release("1", "other", 2);
    ingest();
    ingest_keeping(5);
    give_new("f g main", 25);
    assert_string_equal(alerts_of_ingest(), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_crashes_join_the_family_of_their_bug_in_either_order),
        cmocka_unit_test(a_second_bug_in_a_known_signature_is_news),
        cmocka_unit_test(a_second_bug_that_came_first_is_news_once_the_known_one_shows),
        cmocka_unit_test(two_bugs_that_the_samples_show_are_both_known),
        cmocka_unit_test(a_bug_that_the_samples_may_have_missed_is_news_only_if_it_comes_later),
        cmocka_unit_test(alerts_that_old_crashes_raised_are_not_raised_again),
        cmocka_unit_test(a_signature_that_expired_is_still_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
