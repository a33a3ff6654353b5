#include "cache/memory.h"
#include "unit.h"

static cm_hash key_of(uint64_t number) { return cm_hash_bytes(&number, sizeof number); }

static cm_str value_of(uint64_t number, char *room) {
    return (cm_str){memset(room, (char)number, number % 700), number % 700};
}

TEST(a_hit_is_what_was_put_and_a_key_in_use_stays) {
    cm_memory_cache *cache = cm_memory_cache_create(1 << 20, 128);
    cm_arena arena = {0};
    char room[700];
    size_t hits = 0, hits_in_use = 0, rounds = 100000;
    for (size_t round = 0; round < rounds; round++, cm_arena_reset(&arena)) {
        uint64_t number = round % 2 ? 1 : random_below(20000);
        cm_str value;
        bool mark;
        if (cm_memory_cache_get(cache, key_of(number), &arena, &value, &mark)) {
            assert_true(cm_str_equal(value, value_of(number, room)) && mark == (number % 2));
            *(number == 1 ? &hits_in_use : &hits) += 1;
        } else {
            cm_memory_cache_put(cache, key_of(number), value_of(number, room), number % 2);
        }
    }
    assert_in_range(hits, rounds / 50, rounds / 5); // A seventh of the values fit.
    assert_true(hits_in_use >= rounds / 2 - 3);
    cm_arena_deinit(&arena);
    cm_memory_cache_destroy(cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hit_is_what_was_put_and_a_key_in_use_stays)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
