// A cache of fixed size in this process. Any thread may call.
#pragma once

#include "base/arena.h"
#include "base/hash.h"

typedef struct cm_memory_cache cm_memory_cache;

/** `usual_value_size` sizes the index. */
cm_memory_cache *cm_memory_cache_create(size_t size, size_t usual_value_size);
void cm_memory_cache_destroy(cm_memory_cache *cache);

/** Starts loading the key's place in the index. */
void cm_memory_cache_prefetch(const cm_memory_cache *cache, cm_hash key);
/** A while after that, starts loading its value. */
void cm_memory_cache_prefetch_value(const cm_memory_cache *cache, cm_hash key);
/** Copies the value into the arena. */
bool cm_memory_cache_get(cm_memory_cache *cache, cm_hash key, cm_arena *arena, cm_str *value,
                         bool *mark);
/** A value that would push out much of the cache is not kept. `mark` means what the caller likes.
 */
void cm_memory_cache_put(cm_memory_cache *cache, cm_hash key, cm_str value, bool mark);
/** The same until the cache is full. From then on it takes only a key that it has met lately, so
 *  that entries which never come again push none out. */
void cm_memory_cache_offer(cm_memory_cache *cache, cm_hash key, cm_str value, bool mark);
