// `reprocess`, on a backlog that holds one report.
#include "convert/convert.h"
#include "queue/reports.h"
#include "reprocess/pending.h"

typedef struct {
    cm_backlog backlog;
    cm_kept_report report;
    int failures_left, results;
    cm_code failure;
    cm_buf result;
} one_report;

static bool read_pending(cm_backlog *backlog, cm_kept_report_sink *sink, void *context,
                         cm_error *err) {
    one_report *self = (one_report *)backlog;
    return self->results || sink(&self->report, 1, context, err);
}

static void rewind_nothing(cm_backlog *backlog, const cm_string_set *images) {
    (void)backlog;
    (void)images;
}

static size_t result_limit(cm_backlog *backlog) {
    (void)backlog;
    return SIZE_MAX;
}

static bool settle(cm_backlog *backlog, const cm_outputs *outputs, cm_error *err) {
    one_report *self = (one_report *)backlog;
    if (self->failures_left-- > 0)
        return cm_fail(err, self->failure, "it failed");
    if (outputs->count) {
        self->results++;
        cm_buf_add_str(&self->result, CM_VEC_LAST(outputs)->value);
    }
    return true;
}

static bool reprocess(one_report *held, const char *user_key) {
    fixture with;
    fixture_init(&with, user_key);
    held->backlog.read_pending = read_pending;
    held->backlog.rewind = rewind_nothing;
    held->backlog.result_limit = result_limit;
    held->backlog.settle = settle;
    cm_reprocess_session session = {&with.settings, .stamp = with.stamp, .backlog = &held->backlog};
    bool ok = cm_reprocess_pending(&session, false, &(cm_error){0});
    assert_int_equal(session.published, held->results);
    cm_pipeline_destroy(session.pipeline);
    cm_engine_destroy(session.engine);
    fixture_deinit(&with);
    return ok;
}

static cm_labels labels_from_worker(const char *user_key) {
    fixture with;
    fixture_init(&with, user_key);
    routed made;
    routed_init(&made, &with, cm_str_of(FAILED_REPORT));
    cm_labels labels = made.outputs[0]->labels;
    routed_deinit(&made);
    fixture_deinit(&with);
    return labels;
}

TEST(a_crash_gets_its_workers_user_or_is_not_published) {
    // printf ada | openssl dgst -sha256 -hmac one
    static const char under_one[] = "\"user\":\"706538aa53f934bd\"";
    static const struct {
        const char *name, *workers_key, *own_key, *user;
        bool has_labels, is_published;
    } cases[] = {
        {"the same key", "one", "one", under_one, true, true},
        {"another key", "one", "two", under_one, true, true},
        {"no key here", "one", NULL, under_one, true, true},
        {"no key there", NULL, "one", NULL, true, true},
        {"no labels, and workers with the same key", "one", "one", under_one, false, true},
        {"no labels, and workers with another", "one", "two", NULL, false, false},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        cm_labels labels = labels_from_worker(cases[i].workers_key);
        one_report held = {.report.message.value = CM_LITERAL(GROUPED_REPORT)};
        if (cases[i].has_labels)
            held.report.labels = labels;
        else
            held.backlog.workers_stamp = labels.stamp;
        bool ok = reprocess(&held, cases[i].own_key);
        const char *result = cm_buf_cstr(&held.result);
        bool has_right_user =
            cases[i].user ? strstr(result, cases[i].user) != NULL : !strstr(result, "\"user\"");
        if (ok != cases[i].is_published || held.results != ok || !has_right_user)
            fail_msg("%s: %s", cases[i].name, result);
        cm_buf_deinit(&held.result);
    }
}

TEST(the_same_failure_is_not_published_again) {
    one_report held = {
        .report = {{.value = CM_LITERAL(FAILED_REPORT)}, .labels = labels_from_worker(NULL)}};
    assert_true(reprocess(&held, NULL));
    assert_int_equal(held.results, 0);
}

TEST(only_a_failure_that_may_pass_is_tried_again) {
    static const cm_code codes[] = {CM_UNAVAILABLE, CM_DENIED};
    for (size_t i = 0; i < CM_COUNT(codes); i++) {
        one_report held = {.report.message.value = CM_LITERAL(GROUPED_REPORT),
                           .failures_left = 1,
                           .failure = codes[i]};
        assert_int_equal(reprocess(&held, NULL), codes[i] == CM_UNAVAILABLE);
        assert_int_equal(held.results, codes[i] == CM_UNAVAILABLE);
        cm_buf_deinit(&held.result);
    }
}

// A watcher's backlog. A symbol file is added after the first reading.
typedef struct {
    one_report held;
    const char *symbols;
    cm_store *store;
    cm_stop *stop;
    int readings, runs;
    bool is_due;
} watched_report;

#define LIB_SYMBOLS                                                                                \
    "MODULE Linux x86_64 B2B2B2B2B2B2B2B2B2B2B2B2B2B2B2B20 lib\n"                                  \
    "FUNC 0 20 0 main\n"

static bool add_mapping(const cm_converted *converted, void *store, cm_error *err) {
    return cm_store_add(store, converted->mapping, &(cm_store_entry){0}, &(cm_store_change){0},
                        err);
}

static void add_symbols(cm_store *store, const char *text) {
    cm_debug_file file = {.bytes = cm_str_of(text), .path = "lib.sym"};
    assert_true(cm_convert(&file, add_mapping, store, &(cm_error){0}));
}

static bool read_if_due(cm_backlog *backlog, cm_kept_report_sink *sink, void *context,
                        cm_error *err) {
    watched_report *self = (watched_report *)backlog;
    bool ok = !self->is_due || sink(&self->held.report, 1, context, err);
    self->runs += self->is_due;
    self->is_due = false;
    if (self->readings++)
        cm_stop_request(self->stop);
    else
        add_symbols(self->store, self->symbols);
    return ok;
}

static void make_due(cm_backlog *backlog, const cm_string_set *images) {
    (void)images;
    ((watched_report *)backlog)->is_due = true;
}

// The caller frees the result.
static watched_report watch(const char *report, const char *old_symbols, const char *new_symbols) {
    fixture with;
    fixture_init(&with, NULL);
    if (old_symbols)
        add_symbols(with.settings.store, old_symbols);
    CM_AUTO(cm_stop) stop = cm_stop_create(NULL);
    watched_report watched = {
        {{.read_pending = read_if_due,
          .rewind = make_due,
          .result_limit = result_limit,
          .settle = settle},
         .report = {{.value = cm_str_of(report)}, .labels = labels_from_worker(NULL)}},
        new_symbols,
        with.settings.store,
        .stop = stop};
    cm_reprocess_session session = {&with.settings, .stamp = with.stamp,
                                    .backlog = &watched.held.backlog, .stop = stop};
    assert_true(cm_reprocess_pending(&session, true, &(cm_error){0}));
    cm_pipeline_destroy(session.pipeline);
    cm_engine_destroy(session.engine);
    fixture_deinit(&with);
    return watched;
}

TEST(a_watcher_runs_a_report_again_once_its_symbols_are_added) {
    watched_report watched = watch(FAILED_REPORT, NULL, LIB_SYMBOLS);
    assert_int_equal(watched.held.results, 1);
    assert_non_null(strstr(cm_buf_cstr(&watched.held.result), "\"signature\":[\"main\"]"));
    cm_buf_deinit(&watched.held.result);
}

TEST(a_watcher_runs_a_report_again_once_only_its_unwind_rules_change) {
    // The image that has no symbols keeps the report pending.
    static const char report[] =
        "{\"images\":[{\"name\":\"lib\",\"id\":\"b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2\"},"
        "{\"name\":\"other\",\"id\":\"c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3\"}],"
        "\"threads\":[{\"frames\":[\"other!0x10\",\"lib!0x10\"]}]}";
    watched_report watched = watch(
        report, LIB_SYMBOLS, LIB_SYMBOLS "STACK CFI INIT 0 20 .cfa: $rsp 8 + .ra: .cfa -8 + ^\n");
    assert_int_equal(watched.runs, 2);
    cm_buf_deinit(&watched.held.result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_gets_its_workers_user_or_is_not_published),
        cmocka_unit_test(the_same_failure_is_not_published_again),
        cmocka_unit_test(only_a_failure_that_may_pass_is_tried_again),
        cmocka_unit_test(a_watcher_runs_a_report_again_once_its_symbols_are_added),
        cmocka_unit_test(a_watcher_runs_a_report_again_once_only_its_unwind_rules_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
