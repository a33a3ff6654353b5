// The cache that workers share. Whatever goes wrong with Redis reads as a miss.
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "cache/redis_address.h"

/** A connection to a server, or to each node of its cluster, for one thread at a time. The process
 * must ignore SIGPIPE. */
typedef struct cm_redis cm_redis;

/** It connects on first use, and again after a failure. */
cm_redis *cm_redis_create(const cm_redis_address *address, unsigned ttl_seconds);
/** Waits for the writes that are under way. */
void cm_redis_destroy(cm_redis *redis);

typedef struct {
    cm_hash key;
    cm_str value;
    bool found;
} cm_cache_item;

/** Looks for all the items in one round trip. `kind` is a letter that goes into their keys. */
void cm_redis_get(cm_redis *redis, char kind, cm_cache_item *const *items, size_t count,
                  cm_arena *arena);
/** Queues a write. Fails while Redis is away. */
bool cm_redis_put(cm_redis *redis, char kind, cm_hash key, cm_str value);
/** Sends the queued writes, and does not wait for their replies. */
void cm_redis_flush(cm_redis *redis);
