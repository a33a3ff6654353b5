#include "base/thread.h"
#include "process/stop.h"
#include "unit.h"

enum { AN_HOUR_MS = 3600 * 1000 };

TEST(a_request_reaches_children_and_no_parent) {
    CM_AUTO(cm_stop) root = cm_stop_create(NULL);
    CM_AUTO(cm_stop) first = cm_stop_create(root);
    CM_AUTO(cm_stop) second = cm_stop_create(root);
    CM_AUTO(cm_stop) grandchild = cm_stop_create(second);
    cm_stop_request(first);
    assert_true(cm_stop_is_requested(first));
    assert_false(cm_stop_is_requested(root) || cm_stop_is_requested(grandchild));
    cm_stop_request(root);
    assert_true(cm_stop_is_requested(second) && cm_stop_is_requested(grandchild));
}

TEST(a_wait_with_no_request_times_out) {
    CM_AUTO(cm_stop) stop = cm_stop_create(NULL);
    assert_false(cm_stop_wait(stop, 1));
    assert_false(cm_stop_wait(stop, -1));
    assert_false(cm_stop_wait(NULL, 1));
    assert_false(cm_stop_is_requested(NULL));
}

static void *wait_for_stop(void *stop) { return cm_stop_wait(stop, AN_HOUR_MS) ? stop : NULL; }

TEST(a_request_wakes_all_who_wait_for_it_and_no_others) {
    CM_AUTO(cm_stop) parent = cm_stop_create(NULL);
    CM_AUTO(cm_stop) child = cm_stop_create(parent);
    CM_AUTO(cm_stop) other = cm_stop_create(NULL);
    pthread_t threads[] = {cm_thread_start(wait_for_stop, parent),
                           cm_thread_start(wait_for_stop, child)};
    cm_stop_wait(other, 20);
    cm_stop_request(other);
    cm_stop_wait(parent, 20);
    cm_stop_request(parent);
    for (size_t i = 0; i < CM_COUNT(threads); i++) {
        void *stopped;
        pthread_join(threads[i], &stopped);
        assert_non_null(stopped);
    }
    assert_true(cm_stop_wait(child, AN_HOUR_MS));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_reaches_children_and_no_parent),
        cmocka_unit_test(a_wait_with_no_request_times_out),
        cmocka_unit_test(a_request_wakes_all_who_wait_for_it_and_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
