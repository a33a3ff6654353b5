#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "process/child.h"
#include "process/refusal.h"
#include "unit.h"

static void say(void *text, int output) { cm_file_write_all(output, *(cm_str *)text); }

static void hang(void *context, int output) {
    (void)context, (void)output;
    for (;;)
        pause();
}

static void give_up(void *context, int output) {
    say(context, output);
    _exit(3);
}

TEST(a_child_that_hangs_holds_up_no_other_and_is_stopped) {
    static char more_than_a_pipe_holds[300000];
    memset(more_than_a_pipe_holds, 'x', sizeof more_than_a_pipe_holds);
    cm_str text = {more_than_a_pipe_holds, sizeof more_than_a_pipe_holds};
    CM_AUTO(cm_stop) stop = cm_stop_create(NULL);
    cm_child children[3] = {0}; // The middle one is never started.
    cm_error err;
    assert_true(cm_child_fork(&children[0], hang, NULL, &err));
    assert_true(cm_child_fork(&children[2], say, &text, &err));

    assert_int_equal(cm_child_wait_any(children, 3, stop), 2);
    assert_true(cm_str_equal(cm_buf_str(&children[2].output), text));
    assert_true(children[2].status == 0 && !children[2].was_stopped);
    cm_stop_request(stop);
    assert_int_equal(cm_child_wait_any(children, 3, stop), 0);
    assert_true(children[0].was_stopped && WTERMSIG(children[0].status) == SIGKILL);
    for (size_t i = 0; i < 3; i++)
        cm_child_deinit(&children[i]);
}

TEST(a_child_that_fails_keeps_its_output) {
    CM_SCOPED(cm_child) child = {0};
    assert_true(cm_child_fork(&child, give_up, &(cm_str)CM_LITERAL("half"), &(cm_error){0}));
    cm_child_wait_any(&child, 1, NULL);
    assert_int_equal(WEXITSTATUS(child.status), 3);
    assert_string_equal(cm_buf_cstr(&child.output), "half");
}

TEST(a_child_inherits_none_of_our_settings) {
    setenv("CRASHMILL_USER_KEY", "secret", true);
    setenv("AWS_REGION", "north", true);
    cm_texts variables = cm_inherited_environment();
    bool has_region = false;
    for (size_t i = 0; i < variables.count; i++) {
        assert_null(strstr(variables.items[i], "CRASHMILL_USER_KEY"));
        has_region |= strcmp(variables.items[i], "AWS_REGION=north") == 0;
    }
    assert_true(has_region);
    free((void *)variables.items);
}

TEST(a_refusal_is_read_as_json) {
    static const struct {
        const char *text;
        cm_code code; // CM_OK where it is no refusal.
        const char *message;
    } cases[] = {
        {"{\"error\":{\"code\":\"not_found\",\"message\":\"a\"}}\n", CM_NOT_FOUND, "a"},
        {"{ \"source\": \"s\", \"error\": {\"message\": \"\\u00e9\", \"code\": \"usage\"} }",
         CM_USAGE, "é"},
        {"{\"error\":{\"code\":\"forbidden\"}}\n{\"id\":\"a\"}\n", CM_MALFORMED, ""},
        {"{\"id\":\"a\",\"notes\":\"{\\\"error\\\":{}}\"}", CM_OK, ""},
        {"{\"error\":\"text\"}", CM_OK, ""},
        {"{\"error\":{\"code\":\"usage\"", CM_OK, ""},
        {"<html>", CM_OK, ""},
        {NULL, CM_OK, ""},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        cm_error err = {0};
        assert_int_equal(cm_refusal_read(cm_str_of(cases[i].text), &err), cases[i].code != CM_OK);
        assert_int_equal(err.code, cases[i].code);
        assert_string_equal(err.text, cases[i].message);
    }
}

TEST(a_refusal_that_is_written_reads_the_same) {
    CM_SCOPED(cm_buf) line = {0};
    cm_json_append(&line, cm_refusal_to_json("unavailable", "a\",\"source\":\xff", true, "b"));
    assert_string_equal(cm_buf_cstr(&line),
                        "{\"error\":{\"code\":\"unavailable\",\"message\":\"a\\\",\\\"source\\\":"
                        "\xef\xbf\xbd\",\"no_answer\":true},\"source\":\"b\"}");
    cm_error err;
    assert_true(cm_refusal_read(cm_buf_str(&line), &err));
    assert_true(err.code == CM_UNAVAILABLE && err.no_response);
    assert_string_equal(err.text, "a\",\"source\":\xef\xbf\xbd");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_that_hangs_holds_up_no_other_and_is_stopped),
        cmocka_unit_test(a_child_that_fails_keeps_its_output),
        cmocka_unit_test(a_child_inherits_none_of_our_settings),
        cmocka_unit_test(a_refusal_is_read_as_json),
        cmocka_unit_test(a_refusal_that_is_written_reads_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
