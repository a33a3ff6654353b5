// cache/ keeps values under 128-bit keys, and may lose any of them. A level, such as frames or
// whole threads, looks in this process's memory (memory.h) and then in Redis (redis.h), which it
// asks once for a whole batch. The other redis_ files hold the address, a cluster's nodes, and the
// connections.
#pragma once

#include "base/memory.h"
#include "base/metrics.h"
#include "cache/memory.h"
#include "cache/redis.h"

/** What the threads of a process may write to Redis, for one level. All zero is full. */
typedef struct {
    _Atomic int64_t spent_until_us;
} cm_write_budget;

/** `memory` and `redis` may be NULL. */
typedef struct {
    cm_memory_cache *memory;
    cm_redis *redis;
    cm_write_budget *budget;
} cm_cache_tiers;

/** For one thread at a time. */
typedef struct {
    char kind;
    cm_memory_cache *memory;
    cm_redis *redis;
    cm_write_budget *budget;
    CM_VEC(cm_cache_item *) asked;
    struct {
        cm_counter *hits, *misses;
    } of_memory, of_redis;
    size_t memory_hits, memory_misses; // Not yet added to the counters, which threads share.
    int64_t now_ms;                    // As of the last fetch.
    int64_t credit;                    // How many items cm_cache_level_ask_if_it_pays may ask for.
} cm_cache_level;

/** Borrows the tiers. */
void cm_cache_level_init(cm_cache_level *level, const char *name, cm_cache_tiers tiers);
void cm_cache_level_deinit(cm_cache_level *level);

/** These two, a while apart, start loading what cm_cache_level_get_local will read. */
void cm_cache_level_prefetch(const cm_cache_level *level, cm_hash key);
void cm_cache_level_prefetch_value(const cm_cache_level *level, cm_hash key);
bool cm_cache_level_get_local(cm_cache_level *level, cm_cache_item *item, cm_arena *arena);
/** Turns a miss into a hit, for an item that this batch is working out already. */
static inline void cm_cache_level_count_repeat(cm_cache_level *level) {
    level->memory_hits += level->memory != NULL;
    level->memory_misses -= level->memory != NULL;
}
/** Adds an item to the next request to Redis. It must not move until then. */
void cm_cache_level_ask(cm_cache_level *level, cm_cache_item *item);
/** The same for an item that is cheap to work out. It asks only while such items are often found.
 */
void cm_cache_level_ask_if_it_pays(cm_cache_level *level, cm_cache_item *item);
/** Asks Redis, and keeps what it had in memory too. */
void cm_cache_level_fetch(cm_cache_level *level, cm_arena *arena);
/** Writes to memory, and to Redis within the budget. Redis needs a cm_redis_flush afterwards. */
void cm_cache_level_put(cm_cache_level *level, cm_hash key, cm_str value);
