#include "http/keys.h"
#include "unit.h"

TEST(only_a_whole_key_is_held) {
    CM_SCOPED(cm_keys) keys = {0};
    assert_false(cm_keys_hold(&keys, cm_str_of("")));
    cm_keys_add(&keys, "first, second\tthird=");
    cm_keys_add(&keys, "fourth\r\n");
    const char *const held[] = {"first", "second", "third=", "fourth"};
    const char *const others[] = {"", "firs", "firstx", "FIRST", "first, second", " second"};
    assert_int_equal(keys.count, CM_COUNT(held));
    for (size_t i = 0; i < CM_COUNT(held); i++)
        assert_true(cm_keys_hold(&keys, cm_str_of(held[i])));
    for (size_t i = 0; i < CM_COUNT(others); i++)
        assert_false(cm_keys_hold(&keys, cm_str_of(others[i])));
}

TEST(blank_text_adds_no_key) {
    CM_SCOPED(cm_keys) keys = {0};
    cm_keys_add(&keys, " ,\n,");
    assert_int_equal(keys.count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_whole_key_is_held),
        cmocka_unit_test(blank_text_adds_no_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
