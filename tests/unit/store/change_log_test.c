#include <stdio.h>

#include "store/change_log.h"
#include "unit.h"

// A backend with one file, in memory.
static cm_buf log_file;

static void read_file(cm_backend *backend, cm_backend_read *reads, size_t count) {
    (void)backend;
    (void)count;
    cm_buf copy = {0};
    cm_buf_add_str(&copy, cm_buf_str(&log_file));
    *reads = (cm_backend_read){.file.bytes = cm_buf_str(&copy),
                               .error.code = copy.size ? CM_OK : CM_NOT_FOUND};
}

static bool update_file(cm_backend *backend, const char *key, cm_backend_edit edit, void *context,
                        cm_error *err) {
    (void)backend;
    (void)key;
    CM_SCOPED(cm_buf) present = log_file;
    log_file = (cm_buf){0};
    return edit(cm_buf_str(&present), &log_file, context, err);
}

static cm_backend backend = {read_file, .update = update_file};

static cm_store_key record(uint64_t number) {
    cm_store_key key;
    snprintf(key.text, sizeof key.text, "ids/00/%040llx", (unsigned long long)number);
    return key;
}

static void read_now(cm_change_log *log) {
    log->read_at_ms = 0;
    assert_true(cm_change_log_follow(log, &backend));
}

// Bursts of every size come between the readings, and now and then the log is lost.
TEST(no_answer_outlasts_a_change_of_its_record) {
    enum { RECORDS = 2000 };
    static cm_change_log log = {.reading = PTHREAD_MUTEX_INITIALIZER};
    static cm_basis answers[RECORDS];
    for (int round = 0; round < 40; round++) {
        bool has_changed[RECORDS] = {0}, had_log = log_file.size > 0;
        read_now(&log);
        for (size_t i = 0; i < RECORDS; i++) {
            const cm_store_key key = record(i);
            answers[i] = (cm_basis){.as_of = log.newest};
            cm_basis_add(&answers[i], &key);
        }
        size_t changes = round % 4 ? random_below(20) : random_below(600);
        for (size_t i = 0; i < changes; i++) {
            size_t number = random_below(RECORDS);
            const cm_store_key key = record(number);
            has_changed[number] = cm_change_log_add(&backend, &key, &(cm_error){0});
        }
        if (round % 10 == 9)
            log_file.size = 0;
        read_now(&log);
        size_t kept = 0;
        for (size_t i = 0; i < RECORDS; i++) {
            bool holds = cm_change_log_leaves_alone(&log, &answers[i]);
            assert_false(holds && has_changed[i]);
            kept += holds;
        }
        assert_true(!had_log || !log_file.size || changes >= 20 || kept > RECORDS - 100);
        assert_true(log_file.size < 17000);
    }
    cm_buf_deinit(&log_file);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_answer_outlasts_a_change_of_its_record)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
