#include "queue/progress.h"
#include "queue/reports.h"

// printf ada | openssl dgst -sha256 -hmac one
#define ADA_UNDER_ONE "706538aa53f934bd"

TEST(each_kind_of_outcome_goes_to_its_topics) {
    static const struct {
        const char *name, *report;
        cm_topic last;
        bool is_pending;
        const char *key;
    } cases[] = {
        {"grouped", GROUPED_REPORT, CM_TOPIC_GROUPED, false, "a%2Fb/r"},
        {"failed", FAILED_REPORT, CM_TOPIC_UNSYMBOLICATED, true, "a%2Fb/r"},
        {"provisional", PROVISIONAL_REPORT, CM_TOPIC_GROUPED, true, "a%2Fb/r"},
        {"malformed", MALFORMED_REPORT, CM_TOPIC_REJECTED, false, "sender's key"},
    };
    fixture with;
    fixture_init(&with, "one");
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        routed made;
        routed_init(&made, &with, cm_str_of(cases[i].report));
        const cm_output *first = made.outputs[0], *last = made.outputs[made.count - 1];
        if (made.count != 1U + cases[i].is_pending || last->topic != cases[i].last ||
            !cm_str_is(first->key, cases[i].key) || !cm_str_is(last->key, cases[i].key))
            fail_msg("%s: %zu outputs, the last to topic %d", cases[i].name, made.count,
                     last->topic);
        assert_int_equal(cm_str_is(last->value, cases[i].report), last->topic == CM_TOPIC_REJECTED);
        if (cases[i].is_pending) {
            assert_int_equal(first->topic, CM_TOPIC_PENDING);
            assert_true(cm_str_is(first->value, cases[i].report));
            assert_string_equal(first->labels.user_hash, ADA_UNDER_ONE);
            assert_string_equal(first->labels.signature_id, last->labels.signature_id);
            assert_true(cm_str_is(cm_str_trim(cm_buf_str(&first->images)),
                                  "b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2"));
        }
        routed_deinit(&made);
    }
    fixture_deinit(&with);
}

TEST(a_report_that_waits_for_a_download_has_no_result_yet) {
    const cm_crash crash = {.origin.id = CM_LITERAL("r")};
    const cm_message input = {.value = CM_LITERAL("report")};
    cm_output *outputs[CM_MOST_OUTPUTS];
    const cm_outcome outcome = {.crash = &crash, .is_waiting = true};
    assert_int_equal(cm_route_outcome(&input, &outcome, &(cm_stamp){0}, outputs), 1);
    assert_int_equal(outputs[0]->topic, CM_TOPIC_WAITING);
    assert_true(cm_str_is(outputs[0]->value, "report"));
    cm_output_destroy(outputs[0]);
}

TEST(two_crashes_never_share_a_key) {
    static const char *const pairs[][2] = {
        {"a/b", "c"}, {"a", "b/c"}, {"a%2Fb", "c"}, {"", "a/b/c"}};
    CM_SCOPED(cm_buf) first = {0};
    CM_SCOPED(cm_buf) second = {0};
    for (size_t i = 0; i < CM_COUNT(pairs); i++) {
        for (size_t j = 0; j < i; j++) {
            first.size = second.size = 0;
            cm_add_crash_key(
                &(cm_origin){.project = cm_str_of(pairs[i][0]), .id = cm_str_of(pairs[i][1])},
                &first);
            cm_add_crash_key(
                &(cm_origin){.project = cm_str_of(pairs[j][0]), .id = cm_str_of(pairs[j][1])},
                &second);
            assert_string_not_equal(cm_buf_cstr(&first), cm_buf_cstr(&second));
        }
    }
}

typedef struct {
    cm_verdict verdict;
    size_t found_images;
} progress;

static cm_outcome outcome_of(const progress *given) {
    static cm_symbols found = {.state = CM_SYMBOLS_FOUND};
    static cm_image images[] = {{.symbols = &found}, {.symbols = &found}};
    static cm_crash crash = {.images = images};
    crash.image_count = given->found_images;
    return (cm_outcome){.crash = &crash, .verdict = &given->verdict};
}

TEST(only_a_better_or_another_result_is_news) {
    const progress final = {{.signature_id = "aa"}, 1};
    const progress provisional = {{.provisional = true, .signature_id = "aa"}, 1};
    const progress other_provisional = {{.provisional = true, .signature_id = "bb"}, 1};
    const progress missing = {{.failure = CM_FAILURE_MISSING_SYMBOLS}, 1};
    const progress missing_later = {{.failure = CM_FAILURE_MISSING_SYMBOLS, .failed_frame = 1}, 1};
    const progress missing_fewer = {{.failure = CM_FAILURE_MISSING_SYMBOLS}, 2};
    const progress outage = {{.failure = CM_FAILURE_SOURCE_UNAVAILABLE}, 0};
    const struct {
        const char *name;
        const progress *before, *now;
        bool is_news;
    } cases[] = {
        {"failure to final", &missing, &final, true},
        {"failure to provisional", &missing, &provisional, true},
        {"provisional to final", &provisional, &final, true},
        {"the same provisional", &provisional, &provisional, false},
        {"another provisional", &provisional, &other_provisional, true},
        {"provisional to failure", &provisional, &missing_fewer, false},
        {"the same failure", &missing, &missing, false},
        {"a failure further down", &missing, &missing_later, true},
        {"fewer images missing", &missing, &missing_fewer, true},
        {"an outage begins", &missing, &outage, false},
        {"an outage ends", &outage, &missing, true},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        cm_labels labels = {0};
        cm_outcome outcome = outcome_of(cases[i].before);
        memcpy(labels.signature_id, outcome.verdict->signature_id, sizeof labels.signature_id);
        if (outcome.verdict->failure)
            cm_progress_describe(&outcome, labels.failure, sizeof labels.failure);
        outcome = outcome_of(cases[i].now);
        if (cm_progress_is_news(&outcome, &labels) != cases[i].is_news)
            fail_msg("%s", cases[i].name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_outcome_goes_to_its_topics),
        cmocka_unit_test(a_report_that_waits_for_a_download_has_no_result_yet),
        cmocka_unit_test(two_crashes_never_share_a_key),
        cmocka_unit_test(only_a_better_or_another_result_is_news),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
