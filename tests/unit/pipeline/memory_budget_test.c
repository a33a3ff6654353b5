#include "base/memory.h"
#include "pipeline/memory_budget.h"
#include "unit.h"

enum { MIB = 1 << 20, MINUTE_MS = 60 * 1000 };

// How many of 4 MiB of values it keeps.
static size_t count_kept(cm_memory_cache *cache) {
    static const char bytes[1024];
    CM_SCOPED(cm_arena) arena = {0};
    size_t kept = 0;
    for (uint64_t i = 0; i < 4096; i++)
        cm_memory_cache_put(cache, cm_hash_bytes(&i, sizeof i), (cm_str){bytes, sizeof bytes},
                            false);
    for (uint64_t i = 0; i < 4096; i++)
        kept += cm_memory_cache_get(cache, cm_hash_bytes(&i, sizeof i), &arena, &(cm_str){0},
                                    &(bool){0});
    return kept;
}

TEST(caches_give_way_to_busy_mappings_and_come_back) {
    cm_memory_cache *cache = cm_memory_cache_create((size_t)8 * MIB, 128);
    cm_memory_budget room = {(size_t)24 * MIB, (size_t)8 * MIB, .caches = {NULL, cache}};
    static const struct {
        int minute, mappings_mib, least_kept, most_kept;
        bool is_short;
    } steps[] = {
        {0, 16, 4000, 4096, false}, {1, 20, 100, 4095, true},   {1, 22, 100, 2048, true},
        {1, 23, 100, 1024, true},   {5, 23, 100, 1024, true},   {14, 23, 100, 1024, false},
        {15, 22, 100, 2048, false}, {25, 20, 100, 4095, false}, {35, 16, 4000, 4096, false},
    };
    for (size_t i = 0; i < CM_COUNT(steps); i++) {
        size_t bytes = cm_memory_budget_for_mappings(steps[i].is_short,
                                                     (int64_t)steps[i].minute * MINUTE_MS, &room);
        assert_int_equal(bytes, (size_t)steps[i].mappings_mib * MIB);
        assert_in_range(count_kept(cache), steps[i].least_kept, steps[i].most_kept);
    }
    cm_memory_cache_destroy(cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(caches_give_way_to_busy_mappings_and_come_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
