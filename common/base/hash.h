// XXH3 hashes: cache keys, checksums and the names of blobs.
#pragma once

#include "base/str.h"

typedef struct {
    uint64_t low, high;
} cm_hash;

typedef struct {
    char text[33];
} cm_hash_hex;

cm_hash cm_hash_bytes(const void *bytes, size_t size);
static inline cm_hash cm_hash_str(cm_str text) { return cm_hash_bytes(text.data, text.size); }
/** Different texts may share it, so a table that uses it compares its keys too. */
uint64_t cm_hash64(cm_str text, uint64_t seed);

static inline bool cm_hash_equal(cm_hash a, cm_hash b) {
    return a.low == b.low && a.high == b.high;
}

static inline bool cm_hash_is_set(cm_hash hash) { return hash.low || hash.high; }

/** The spelling that `xxh128sum` prints. */
cm_hash_hex cm_hash_to_hex(cm_hash hash);
bool cm_hash_from_hex(cm_str text, cm_hash *hash);
