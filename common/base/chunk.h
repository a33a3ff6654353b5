// Sixteen bytes at once, with whatever vector instructions the CPU has.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/inline.h"

/** Signed, so that bytes outside ASCII are below every character. */
typedef int8_t cm_chunk __attribute__((vector_size(16)));

enum { CM_CHUNK = sizeof(cm_chunk), CM_WHOLE_CHUNK = 0xffff };

CM_INLINE cm_chunk cm_chunk_at(const char *at) {
    cm_chunk bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

CM_INLINE uint64_t cm_word_at(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

CM_INLINE cm_chunk cm_chunk_of_words(uint64_t first, uint64_t second) {
    typedef uint64_t pair __attribute__((vector_size(16)));
    return (cm_chunk)(pair){first, second};
}

/** A comparison's result as a bit for each byte, the first byte's lowest. */
CM_INLINE unsigned cm_chunk_bits(cm_chunk flags) {
#ifdef __SSE2__
    typedef char plain_chars __attribute__((vector_size(16)));
    return (unsigned)__builtin_ia32_pmovmskb128((plain_chars)flags);
#else
    const uint64_t tops = 0x8080808080808080, gather = 0x0002040810204081;
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    return (unsigned)((le64toh(halves[0]) & tops) * gather >> 56 |
                      (le64toh(halves[1]) & tops) * gather >> 56 << 8);
#endif
}

/** The bytes that do not simply stand for themselves in a JSON string. */
CM_INLINE cm_chunk cm_chunk_special(cm_chunk bytes) {
    return (bytes < 0x20) | (bytes == '"') | (bytes == '\\');
}

CM_INLINE cm_chunk cm_chunk_hex_digits(cm_chunk bytes) {
    cm_chunk lower = bytes | 0x20;
    return ((bytes > '0' - 1) & (bytes < '9' + 1)) | ((lower > 'a' - 1) & (lower < 'f' + 1));
}

/** Reads 8 to 16 hex digits, as two halves that may overlap. */
CM_INLINE bool cm_chunk_read_hex(const char *digits, size_t size, uint64_t *value) {
    typedef uint16_t pairs __attribute__((vector_size(16)));
    typedef uint8_t packed __attribute__((vector_size(8)));
    cm_chunk bytes = cm_chunk_of_words(cm_word_at(digits), cm_word_at(digits + size - 8));
    pairs nibbles = (pairs)((bytes & 15) + ((bytes > '9') & 9));
#if __BYTE_ORDER == __LITTLE_ENDIAN
    packed joined = __builtin_convertvector(nibbles << 4 | nibbles >> 8, packed);
#else
    packed joined = __builtin_convertvector(nibbles >> 4 | nibbles, packed);
#endif
    uint64_t halves = be64toh((uint64_t)joined);
    *value = halves >> 32 << 4 * (size - 8) | (uint32_t)halves;
    return cm_chunk_bits(cm_chunk_hex_digits(bytes)) == CM_WHOLE_CHUNK;
}
