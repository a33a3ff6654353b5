// A blob is cut into parts, so that no value holds Redis up. A part that is not full is the last.
#include "resolve/shared_blobs.h"

#include <endian.h>
#include <pthread.h>

#include "base/metrics.h"
#include "cache/redis.h"

enum { PART_SIZE = 512 * 1024, MOST_PARTS = 16, KIND = 'm' };

typedef struct {
    cm_blob_cache cache;
    pthread_mutex_t lock;
    cm_redis *redis;
    cm_counter *hits, *misses;
} shared_blobs;

static cm_hash key_of(cm_hash blob, uint64_t part) {
    const uint64_t words[] = {htole64(blob.low), htole64(blob.high), htole64(part)};
    return cm_hash_bytes(words, sizeof words);
}

static bool load(cm_blob_cache *cache, cm_hash blob, cm_file *file) {
    shared_blobs *self = (shared_blobs *)cache;
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_buf) bytes = {0};
    bool is_whole = false;
    pthread_mutex_lock(&self->lock);
    for (size_t part = 0; part < MOST_PARTS && !is_whole; part++) {
        cm_cache_item item = {.key = key_of(blob, part)};
        cm_redis_get(self->redis, KIND, (cm_cache_item *[]){&item}, 1, &arena);
        if (!item.found)
            break;
        cm_buf_add_str(&bytes, item.value);
        is_whole = item.value.size < PART_SIZE;
    }
    pthread_mutex_unlock(&self->lock);
    *(is_whole ? self->hits : self->misses) += 1;
    if (is_whole)
        *file = (cm_file){.bytes = cm_buf_move(&bytes, &(cm_buf){0})};
    return is_whole;
}

static void keep(cm_blob_cache *cache, cm_hash blob, cm_str bytes) {
    shared_blobs *self = (shared_blobs *)cache;
    size_t parts = bytes.size / PART_SIZE + 1;
    pthread_mutex_lock(&self->lock);
    for (size_t part = 0; part < parts && parts <= MOST_PARTS; part++) {
        cm_redis_put(self->redis, KIND, key_of(blob, part),
                     cm_str_slice(bytes, part * PART_SIZE, PART_SIZE));
        cm_redis_flush(self->redis);
    }
    pthread_mutex_unlock(&self->lock);
}

cm_blob_cache *cm_shared_blobs_create(const cm_redis_address *address, unsigned ttl_seconds) {
    static const char help[] = "Mappings looked for in Redis before a remote store, by result.";
    shared_blobs *self = cm_alloc(1, sizeof *self);
    *self = (shared_blobs){
        .cache = {load, keep},
        .redis = cm_redis_create(address, ttl_seconds),
        .hits = cm_metrics_counter(help, "crashmill_shared_mappings_total{result=\"hit\"}"),
        .misses = cm_metrics_counter(help, "crashmill_shared_mappings_total{result=\"miss\"}")};
    pthread_mutex_init(&self->lock, NULL);
    return &self->cache;
}

void cm_shared_blobs_destroy(cm_blob_cache *cache) {
    shared_blobs *self = (shared_blobs *)cache;
    if (!self)
        return;
    cm_redis_destroy(self->redis);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
