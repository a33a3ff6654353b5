// Each shard is a ring that new entries overwrite the oldest in, so nothing is allocated or freed.
// An entry that is read when it is about to be overwritten is written again.
#include "cache/memory.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"

enum { SHARDS = 16, WAYS = 4, CACHE_LINE = 64, LINES_AHEAD = 4 };

typedef struct {
    cm_hash key;
    uint32_t size;
    bool mark;
} entry_header;

// Atomic only because prefetching reads it without the lock.
typedef struct {
    _Atomic uint64_t tag;
    _Atomic uint64_t position; // In all the bytes ever written. 0 for an empty slot.
} slot;

typedef struct {
    pthread_mutex_t lock;
    slot *slots;
    uint64_t written;
    char apart_from_the_next[CACHE_LINE];
} shard;

struct cm_memory_cache {
    size_t ring_size, bucket_count; // For each shard.
    char *memory, *rings;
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
    cache->rings = cache->memory + index_size;
    for (size_t i = 0; i < SHARDS; i++) {
        shard *each = &cache->shards[i];
        pthread_mutex_init(&each->lock, NULL);
        each->slots = (slot *)cache->memory + i * slot_count;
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

static char *ring_of(const cm_memory_cache *cache, cm_hash key) {
    return cache->rings + key.high % SHARDS * cache->ring_size;
}

static slot *bucket_of(const cm_memory_cache *cache, cm_hash key) {
    return cache->shards[key.high % SHARDS].slots +
           ((key.high >> 32) * cache->bucket_count >> 32) * WAYS;
}

void cm_memory_cache_prefetch(const cm_memory_cache *cache, cm_hash key) {
    __builtin_prefetch(bucket_of(cache, key));
}

void cm_memory_cache_prefetch_value(const cm_memory_cache *cache, cm_hash key) {
    const slot *bucket = bucket_of(cache, key);
    uint64_t position = 0;
    for (size_t i = 0; i < WAYS; i++)
        position |= -(uint64_t)(bucket[i].tag == key.low) & bucket[i].position;
    uintptr_t entry = (uintptr_t)ring_of(cache, key) + position % cache->ring_size;
    for (size_t line = 0; line < LINES_AHEAD; line++)
        cm_prefetch(entry + line * CACHE_LINE);
}

static void fill(slot *place, cm_hash key, uint64_t position) {
    atomic_store_explicit(&place->tag, key.low, memory_order_relaxed);
    atomic_store_explicit(&place->position, position, memory_order_relaxed);
}

// The key's own slot, or else the oldest in its bucket.
static slot *slot_for(const cm_memory_cache *cache, cm_hash key) {
    slot *bucket = bucket_of(cache, key);
    size_t best = 0;
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0; i < WAYS; i++) { // With no branch, as a CPU cannot guess the way.
        uint64_t rank = -(uint64_t)(bucket[i].tag != key.low) & (bucket[i].position + 1);
        best = rank < lowest ? i : best;
        lowest = CM_MIN(rank, lowest);
    }
    return &bucket[best];
}

static void append(const cm_memory_cache *cache, shard *in, slot *place, cm_hash key, cm_str value,
                   bool mark) {
    size_t size = sizeof(entry_header) + value.size, at = in->written % cache->ring_size;
    if (size > cache->ring_size - at) {
        in->written += cache->ring_size - at;
        at = 0;
    }
    memcpy(ring_of(cache, key) + at, &(entry_header){key, (uint32_t)value.size, mark},
           sizeof(entry_header));
    if (value.size)
        memcpy(ring_of(cache, key) + at + sizeof(entry_header), value.data, value.size);
    fill(place, key, in->written);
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
        const char *entry = ring_of(cache, key) + place->position % cache->ring_size;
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
    shard *in = &cache->shards[key.high % SHARDS];
    pthread_mutex_lock(&in->lock);
    slot *place = slot_for(cache, key);
    bool is_full = in->written + sizeof(entry_header) + value.size > 2 * cache->ring_size;
    bool fits = sizeof(entry_header) + value.size <= CM_MIN(cache->ring_size / 4, UINT32_MAX);
    // A key that is turned away is noted as one just overwritten.
    if (fits && is_offer && is_full && place->tag != key.low)
        fill(place, key, in->written - cache->ring_size - 1);
    else if (fits)
        append(cache, in, place, key, value, mark);
    pthread_mutex_unlock(&in->lock);
}

void cm_memory_cache_put(cm_memory_cache *cache, cm_hash key, cm_str value, bool mark) {
    put(cache, key, value, mark, false);
}

void cm_memory_cache_offer(cm_memory_cache *cache, cm_hash key, cm_str value, bool mark) {
    put(cache, key, value, mark, true);
}
