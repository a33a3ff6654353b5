// Each shard is a ring that new entries overwrite the oldest in, so nothing is allocated or freed.
// An entry that is read when it is about to be overwritten is written again.
#include "cache/memory.h"

#include <pthread.h>

#include "base/memory.h"

enum { SHARDS = 16, WAYS = 4, CACHE_LINE = 64 };

typedef struct {
    cm_hash key;
    uint32_t size;
    bool mark;
} entry_header;

typedef struct {
    uint64_t tag;
    uint64_t position; // In all the bytes ever written. 0 for an empty slot.
} slot;

typedef struct {
    pthread_mutex_t lock;
    char *ring;
    slot *slots;
    uint64_t written;
    char apart_from_the_next[CACHE_LINE];
} shard;

struct cm_memory_cache {
    size_t ring_size, bucket_count; // For each shard.
    char *memory;
    size_t memory_size;
    shard shards[SHARDS];
};

cm_memory_cache *cm_memory_cache_create(size_t size, size_t usual_value_size) {
    cm_memory_cache *cache = cm_alloc(1, sizeof *cache);
    cache->ring_size = size / SHARDS + 1;
    cache->bucket_count = cache->ring_size / (usual_value_size + sizeof(entry_header)) / 2 + 1;
    size_t slot_count = cache->bucket_count * WAYS, index_size = SHARDS * slot_count * sizeof(slot);
    cache->memory_size = index_size + SHARDS * cache->ring_size;
    cache->memory = cm_alloc_table(cache->memory_size);
    for (size_t i = 0; i < SHARDS; i++) {
        shard *each = &cache->shards[i];
        pthread_mutex_init(&each->lock, NULL);
        each->slots = (slot *)cache->memory + i * slot_count;
        each->ring = cache->memory + index_size + i * cache->ring_size;
        each->written = cache->ring_size;
    }
    return cache;
}

void cm_memory_cache_destroy(cm_memory_cache *cache) {
    if (!cache)
        return;
    for (size_t i = 0; i < SHARDS; i++)
        pthread_mutex_destroy(&cache->shards[i].lock);
    cm_free_table(cache->memory, cache->memory_size);
    free(cache);
}

static slot *bucket_of(const cm_memory_cache *cache, cm_hash key) {
    return cache->shards[key.high % SHARDS].slots +
           ((key.high >> 32) * cache->bucket_count >> 32) * WAYS;
}

void cm_memory_cache_prefetch(const cm_memory_cache *cache, cm_hash key) {
    __builtin_prefetch(bucket_of(cache, key));
}

// The key's own slot, or else the oldest in its bucket.
static slot *slot_for(const cm_memory_cache *cache, cm_hash key) {
    slot *bucket = bucket_of(cache, key), *oldest = bucket;
    for (slot *each = bucket; each < bucket + WAYS; each++) {
        if (each->tag == key.low)
            return each;
        oldest = each->position < oldest->position ? each : oldest;
    }
    return oldest;
}

static void append(const cm_memory_cache *cache, shard *in, slot *place, cm_hash key, cm_str value,
                   bool mark) {
    size_t size = sizeof(entry_header) + value.size, at = in->written % cache->ring_size;
    if (size > cache->ring_size - at) {
        in->written += cache->ring_size - at;
        at = 0;
    }
    memcpy(in->ring + at, &(entry_header){key, (uint32_t)value.size, mark}, sizeof(entry_header));
    if (value.size)
        memcpy(in->ring + at + sizeof(entry_header), value.data, value.size);
    *place = (slot){key.low, in->written};
    in->written += size;
}

bool cm_memory_cache_get(cm_memory_cache *cache, cm_hash key, cm_arena *arena, cm_str *value,
                         bool *mark) {
    shard *in = &cache->shards[key.high % SHARDS];
    pthread_mutex_lock(&in->lock);
    slot *place = slot_for(cache, key);
    uint64_t age = in->written - place->position;
    bool found = place->position && place->tag == key.low && age <= cache->ring_size;
    if (found) {
        const char *entry = in->ring + place->position % cache->ring_size;
        entry_header header;
        memcpy(&header, entry, sizeof header);
        found = cm_hash_equal(header.key, key);
        *mark = header.mark;
        if (found)
            *value = cm_arena_copy(arena, (cm_str){entry + sizeof header, header.size});
    }
    if (found && age > cache->ring_size / 2)
        append(cache, in, place, key, *value, *mark);
    pthread_mutex_unlock(&in->lock);
    return found;
}

static void put(cm_memory_cache *cache, cm_hash key, cm_str value, bool mark, bool is_offer) {
    if (sizeof(entry_header) + value.size > CM_MIN(cache->ring_size / 4, UINT32_MAX))
        return;
    shard *in = &cache->shards[key.high % SHARDS];
    pthread_mutex_lock(&in->lock);
    slot *place = slot_for(cache, key);
    bool is_full = in->written + sizeof(entry_header) + value.size > 2 * cache->ring_size;
    if (is_offer && is_full && place->tag != key.low) // It is noted as one just overwritten.
        *place = (slot){key.low, in->written - cache->ring_size - 1};
    else
        append(cache, in, place, key, value, mark);
    pthread_mutex_unlock(&in->lock);
}

void cm_memory_cache_put(cm_memory_cache *cache, cm_hash key, cm_str value, bool mark) {
    put(cache, key, value, mark, false);
}

void cm_memory_cache_offer(cm_memory_cache *cache, cm_hash key, cm_str value, bool mark) {
    put(cache, key, value, mark, true);
}
