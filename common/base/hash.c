#include "base/hash.h"

#define XXH_INLINE_ALL // Most keys are a few words, where the call costs as much as the hash.
#include <xxhash.h>

#include "base/buf.h"

cm_hash cm_hash_bytes(const void *bytes, size_t size) {
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (cm_hash){hash.low64, hash.high64};
}

uint64_t cm_hash64(cm_str text, uint64_t seed) {
    return XXH3_64bits_withSeed(text.data, text.size, seed);
}

cm_hash_hex cm_hash_to_hex(cm_hash hash) {
    XXH128_canonical_t bytes;
    XXH128_canonicalFromHash(&bytes, (XXH128_hash_t){hash.low, hash.high});
    cm_hash_hex hex;
    cm_hex_encode(bytes.digest, sizeof bytes.digest, hex.text);
    return hex;
}

bool cm_hash_from_hex(cm_str text, cm_hash *hash) {
    return text.size == 32 && cm_str_to_hex(cm_str_head(text, 16), &hash->high) &&
           cm_str_to_hex(cm_str_skip(text, 16), &hash->low);
}
