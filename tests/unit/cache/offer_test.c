#include "base/memory.h"
#include "cache/memory.h"
#include "unit.h"

static cm_hash key_of(uint64_t number) { return cm_hash_bytes(&number, sizeof number); }

static bool holds(cm_memory_cache *cache, uint64_t number) {
    CM_SCOPED(cm_arena) arena = {0};
    return cm_memory_cache_get(cache, key_of(number), &arena, &(cm_str){0}, &(bool){0});
}

TEST(a_full_cache_takes_only_what_comes_again) {
    static const char bytes[1000];
    const cm_str value = {bytes, sizeof bytes};
    cm_memory_cache *cache = cm_memory_cache_create(1 << 20, 128);
    cm_memory_cache_offer(cache, key_of(0), value, false);
    assert_true(holds(cache, 0));
    for (uint64_t number = 1; number < 10000; number++)
        cm_memory_cache_offer(cache, key_of(number), value, false);
    assert_true(holds(cache, 0));
    assert_false(holds(cache, 9999));
    cm_memory_cache_offer(cache, key_of(9999), value, false);
    assert_true(holds(cache, 9999));
    cm_memory_cache_destroy(cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_full_cache_takes_only_what_comes_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
