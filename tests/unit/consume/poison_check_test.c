// This program is its own child, and each report says what it does to that child.
#include "consume/poison_check.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/waiting.h"
#include "queue/folder.h"
#include "unit.h"

enum { HANG_MS = 300 };

// True for the first `times` calls, in whichever children they come.
static bool is_among_first(const char *name, int times) {
    bool is_made = false;
    for (int number = 0; number < times && !is_made; number++) {
        char *path = cm_format("%s/%s%d", getenv("COUNTS"), name, number);
        is_made = mkdir(path, 0700) == 0;
        free(path);
    }
    return is_made;
}

static void act_out(cm_str report, void *context) {
    (void)context;
    if (cm_str_is(report, "exit") || (cm_str_is(report, "exit once") && is_among_first("exit", 1)))
        _exit(1);
    if (cm_str_is(report, "kill") ||
        (cm_str_is(report, "kill four times") && is_among_first("kill", 4)))
        raise(SIGKILL);
    if (cm_str_is(report, "hang"))
        cm_clock_sleep_ms(60000);
    if (cm_str_is(report, "wait")) {
        cm_waiting_begin();
        cm_clock_sleep_ms(2L * HANG_MS);
        cm_waiting_end();
    }
}

static cm_batch batch_of(const char *const *reports, uint64_t suspects) {
    cm_batch batch = {.suspects = suspects};
    for (; *reports; reports++)
        batch.messages[batch.count++].value = cm_str_of(*reports);
    return batch;
}

static void count_poison(const cm_message *message, const cm_error *cause, void *count) {
    assert_non_null(strstr(cause->text, cm_str_is(message->value, "hang") ? "hangs" : "kills"));
    ++*(int *)count;
}

TEST(only_what_fails_again_and_again_is_poison) {
    static const char *const reports[] = {"a",    "exit once", "exit", "wait", "kill four times",
                                          "hang", "kill",      "b",    NULL};
    cm_poison_check *check = cm_poison_check_create(environ, HANG_MS, NULL);
    const cm_batch batch = batch_of(reports, UINT64_MAX);
    uint64_t poison = 0;
    int count = 0;
    assert_true(cm_poison_check_batch(check, &batch, &poison, count_poison, &count));
    assert_int_equal(poison, 1 << 2 | 1 << 5 | 1 << 6);
    assert_int_equal(count, 3);
    cm_poison_check_destroy(check);
}

TEST(only_suspects_are_tried_until_one_is_poison) {
    static const char *const reports[] = {"exit", "a", "exit", NULL};
    static const struct {
        uint64_t suspects, poison;
    } steps[] = {{0, 0}, {1 << 1, 0}, {1 << 2, 1 << 2}, {0, 1 | 1 << 2}};
    cm_poison_check *check = cm_poison_check_create(environ, HANG_MS, NULL);
    for (size_t i = 0; i < CM_COUNT(steps); i++) {
        const cm_batch batch = batch_of(reports, steps[i].suspects);
        uint64_t poison = 0;
        assert_true(cm_poison_check_batch(check, &batch, &poison, NULL, NULL));
        assert_int_equal(poison, steps[i].poison);
    }
    cm_poison_check_destroy(check);
}

TEST(no_report_is_blamed_for_a_child_that_cannot_work) {
    cm_poison_check *check = cm_poison_check_create((char *[]){"BROKEN=1", NULL}, HANG_MS, NULL);
    const cm_batch batch = batch_of((const char *[]){"exit", NULL}, 1);
    uint64_t poison = 0;
    assert_true(cm_poison_check_batch(check, &batch, &poison, NULL, NULL));
    assert_int_equal(poison, 0);
    cm_poison_check_destroy(check);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) {
        if (!getenv("BROKEN"))
            cm_poison_check_serve(act_out, NULL);
        _exit(0);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_fails_again_and_again_is_poison),
        cmocka_unit_test(only_suspects_are_tried_until_one_is_poison),
        cmocka_unit_test(no_report_is_blamed_for_a_child_that_cannot_work),
    };
    char counts[] = "/tmp/crashmill-unit-XXXXXX";
    if (!mkdtemp(counts))
        return 1;
    setenv("COUNTS", counts, 1);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    remove_folder(counts);
    return failed;
}
