#include "base/string_map.h"
#include "unit.h"

TEST(texts_with_one_hash_stay_apart) {
    CM_SCOPED(cm_string_map) map = {0};
    const cm_str first = cm_str_of("first"), second = cm_str_of("second");
    *cm_string_map_at(&map, first) = 7;
    // As if the first text had the second's hash too.
    *cm_intmap_at(&map.keys.by_hash, cm_hash64(second, 0)) = 1;
    assert_int_equal(cm_string_map_get(&map, second), 0);
    *cm_string_map_at(&map, second) = 8;
    assert_int_equal(cm_string_map_get(&map, first), 7);
    assert_int_equal(cm_string_map_get(&map, second), 8);
}

TEST(fields_do_not_run_together) {
    CM_SCOPED(cm_string_map) map = {0};
    *cm_string_map_at_pair(&map, cm_str_of("ab"), cm_str_of("c")) = 1;
    assert_int_equal(*cm_string_map_at_pair(&map, cm_str_of("a"), cm_str_of("bc")), 0);
    assert_int_equal(*cm_string_map_at_pair(&map, cm_str_of("ab"), cm_str_of("c")), 1);
}

TEST(clearing_forgets_every_key) {
    const cm_str keys[] = {CM_LITERAL(""), CM_LITERAL("a")};
    CM_SCOPED(cm_string_map) map = {0};
    for (size_t i = 0; i < CM_COUNT(keys); i++) {
        assert_int_equal(cm_string_map_get(&map, keys[i]), 0);
        *cm_string_map_at(&map, keys[i]) = 5;
        assert_int_equal(cm_string_map_get(&map, keys[i]), 5);
        cm_string_map_clear(&map);
        assert_int_equal(*cm_string_map_at(&map, keys[i]), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(texts_with_one_hash_stay_apart),
                                       cmocka_unit_test(fields_do_not_run_together),
                                       cmocka_unit_test(clearing_forgets_every_key)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
