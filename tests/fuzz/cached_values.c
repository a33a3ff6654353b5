// Damaged values that come from Redis with a sound checksum. The linker sends the calls to Redis
// here: a first run fills this stand-in, and a second one reads it.
#include "base/cursor.h"
#include "cache/redis.h"
#include "targets.h"

typedef struct {
    cm_hash key;
    cm_str value;
} entry;

static struct {
    char kind;   // The level that answers.
    cm_str mask; // Flips the bits of each value. If it is the longer, its end is appended.
    size_t cut;  // Bytes that each value loses.
    cm_arena arena;
    CM_VEC(entry) entries;
} served;

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
__typeof__(cm_redis_get) __wrap_cm_redis_get;
__typeof__(cm_redis_put) __wrap_cm_redis_put;

bool __wrap_cm_redis_put(cm_redis *redis, char kind, cm_hash key, cm_str value) {
    (void)redis;
    if (kind == served.kind)
        CM_VEC_PUSH(&served.entries, (entry){key, cm_arena_copy(&served.arena, value)});
    return true;
}

static cm_str damaged(cm_str value, cm_arena *arena) {
    size_t size = CM_MAX(value.size, served.mask.size);
    size -= CM_MIN(size, served.cut);
    char *bytes = cm_arena_array(arena, size, 1);
    memcpy(bytes, value.data, CM_MIN(size, value.size));
    for (size_t i = 0; i < CM_MIN(size, served.mask.size); i++)
        bytes[i] = (char)(bytes[i] ^ served.mask.data[i]);
    return (cm_str){bytes, size};
}

void __wrap_cm_redis_get(cm_redis *redis, char kind, cm_cache_item *const *items, size_t count,
                         cm_arena *arena) {
    (void)redis, (void)kind;
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; at < served.entries.count && !items[i]->found; at++) {
            items[i]->found = cm_hash_equal(served.entries.items[at].key, items[i]->key);
            if (items[i]->found)
                items[i]->value = damaged(served.entries.items[at].value, arena);
        }
    }
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming)

void fuzz_cached_values(cm_str bytes) {
    cm_cursor in = cm_cursor_over(bytes);
    served.kind = (char)cm_cursor_u8(&in);
    served.cut = cm_cursor_u8(&in);
    served.mask = cm_cursor_sized(&in);
    cm_settings settings = fuzz_settings();
    settings.redis = &(cm_redis_address){.host = "127.0.0.1"};
    settings.memory_bytes = 1 << 20;
    fuzz_run_once(&settings, in.rest);
    if (served.entries.count)
        fuzz_run_once(&settings, in.rest);
    served.entries.count = 0;
    cm_arena_reset(&served.arena);
}
