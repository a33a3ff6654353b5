#include "cache/level.h"

#include "base/clock.h"

// A write costs Redis about what the entry cost to work out, and most entries never come again. So
// writes have a budget, which time refills. An entry that it does not cover stays in memory, and
// goes to Redis when it next turns up.
enum {
    BYTES_A_MICROSECOND = 2,
    BYTES_OF_A_KEY = 64,
    FULL_US = 48000000,
    KEPT_FOR_REPEATS_US = 4000000
};

// Asking for what could be worked out here pays only while a fair share of the answers are hits.
// So hits earn more requests, and a few come each second to see whether that has changed.
enum { FULL_CREDIT = 4096, CREDIT_FOR_A_HIT = 3, CREDIT_EACH_SECOND = 256 };

static cm_counter *counter(const char *level, const char *tier, const char *result) {
    return cm_metrics_counter(
        "Cache look-ups, by level, tier and result.",
        "crashmill_cache_lookups_total{level=\"%s\",tier=\"%s\",result=\"%s\"}", level, tier,
        result);
}

void cm_cache_level_init(cm_cache_level *level, const char *name, cm_cache_tiers tiers) {
    *level = (cm_cache_level){
        .kind = name[0],
        .memory = tiers.memory,
        .redis = tiers.redis,
        .budget = tiers.budget,
        .now_ms = cm_clock_ms(),
        .credit = FULL_CREDIT,
        .of_memory = {counter(name, "memory", "hit"), counter(name, "memory", "miss")},
        .of_redis = {counter(name, "redis", "hit"), counter(name, "redis", "miss")},
    };
}

void cm_cache_level_deinit(cm_cache_level *level) { free((void *)level->asked.items); }

// Threads that race here may write a little more than their budget.
static bool share(cm_cache_level *level, cm_hash key, cm_str value, int64_t us_to_keep) {
    int64_t now_us = level->now_ms * 1000, spent_until = level->budget->spent_until_us;
    spent_until =
        CM_MAX(spent_until, now_us) + (int64_t)(BYTES_OF_A_KEY + value.size) / BYTES_A_MICROSECOND;
    bool is_shared = spent_until - now_us <= FULL_US - us_to_keep &&
                     cm_redis_put(level->redis, level->kind, key, value);
    if (is_shared)
        level->budget->spent_until_us = spent_until;
    return is_shared;
}

void cm_cache_level_prefetch(const cm_cache_level *level, cm_hash key) {
    if (level->memory)
        cm_memory_cache_prefetch(level->memory, key);
}

void cm_cache_level_prefetch_value(const cm_cache_level *level, cm_hash key) {
    if (level->memory)
        cm_memory_cache_prefetch_value(level->memory, key);
}

bool cm_cache_level_get_local(cm_cache_level *level, cm_cache_item *item, cm_arena *arena) {
    if (!level->memory)
        return false;
    bool is_unshared;
    item->found = cm_memory_cache_get(level->memory, item->key, arena, &item->value, &is_unshared);
    if (item->found && is_unshared && level->redis && share(level, item->key, item->value, 0))
        cm_memory_cache_put(level->memory, item->key, item->value, false);
    level->memory_hits += item->found;
    level->memory_misses += !item->found;
    return item->found;
}

void cm_cache_level_ask(cm_cache_level *level, cm_cache_item *item) {
    if (level->redis)
        CM_VEC_PUSH(&level->asked, item);
}

void cm_cache_level_ask_if_it_pays(cm_cache_level *level, cm_cache_item *item) {
    if (level->credit <= 0)
        return;
    level->credit--;
    cm_cache_level_ask(level, item);
}

void cm_cache_level_fetch(cm_cache_level *level, cm_arena *arena) {
    size_t hits = 0;
    int64_t now = cm_clock_ms();
    level->credit += (now / 1000 - level->now_ms / 1000) * CREDIT_EACH_SECOND;
    level->now_ms = now;
    if (level->redis)
        cm_redis_get(level->redis, level->kind, level->asked.items, level->asked.count, arena);
    for (size_t i = 0; i < level->asked.count; i++) {
        const cm_cache_item *item = level->asked.items[i];
        if (item->found && level->memory)
            cm_memory_cache_put(level->memory, item->key, item->value, false);
        hits += item->found;
    }
    level->credit = CM_MIN(level->credit + (int64_t)hits * CREDIT_FOR_A_HIT, FULL_CREDIT);
    *level->of_redis.hits += hits;
    *level->of_redis.misses += level->asked.count - hits;
    *level->of_memory.hits += level->memory_hits;
    *level->of_memory.misses += level->memory_misses;
    level->asked.count = level->memory_hits = level->memory_misses = 0;
}

void cm_cache_level_put(cm_cache_level *level, cm_hash key, cm_str value) {
    bool is_unshared = level->redis && !share(level, key, value, KEPT_FOR_REPEATS_US);
    if (level->memory)
        cm_memory_cache_offer(level->memory, key, value, is_unshared);
}
