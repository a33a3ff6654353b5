// Writing text through a bare pointer, for loops where a buffer's bookkeeping would cost more than
// the text. The caller has made room. Each function returns where its text ends.
#pragma once

#include "base/chunk.h"
#include "base/memory.h"
#include "base/str.h"

/** The room that any number needs. */
enum { CM_PUT_NUMBER_ROOM = 24 };

CM_INLINE char *cm_put(char *out, const char *literal) {
    return mempcpy(out, literal, strlen(literal));
}

// Eight digits at once, with no branch on how many there are. The first is in the lowest byte.
CM_INLINE char *cm_put_digits(char *out, uint64_t digits, bool keeps_zeros) {
    const uint64_t ones = 0x0101010101010101;
    size_t zeros = keeps_zeros ? 0 : (size_t)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    uint64_t letters = (digits + ones * 6) >> 4 & ones;
    uint64_t text = htole64((digits + ones * '0' + letters * ('a' - '0' - 10)) >> 8 * zeros);
    return (char *)mempcpy(out, &text, sizeof text) - zeros;
}

CM_INLINE uint64_t cm_decimal_digits(uint64_t value) {
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

CM_INLINE uint64_t cm_hex_digits(uint64_t value) {
    value = (value | value << 16) & 0x0000ffff0000ffff;
    value = (value | value << 8) & 0x00ff00ff00ff00ff;
    return __builtin_bswap64((value | value << 4) & 0x0f0f0f0f0f0f0f0f);
}

CM_INLINE char *cm_put_decimal(char *out, uint64_t value) {
    const uint64_t eight = 100000000;
    if (value < eight)
        return cm_put_digits(out, cm_decimal_digits(value), false);
    if (value >= eight * eight)
        out = cm_put_digits(out, cm_decimal_digits(value / eight / eight), false);
    out = cm_put_digits(out, cm_decimal_digits(value / eight % eight), value >= eight * eight);
    return cm_put_digits(out, cm_decimal_digits(value % eight), true);
}

/** "0x" and lowercase digits. */
CM_INLINE char *cm_put_hex(char *out, uint64_t value) {
    out = cm_put(out, "0x");
    if (value >> 32)
        out = cm_put_digits(out, cm_hex_digits(value >> 32), false);
    return cm_put_digits(out, cm_hex_digits((uint32_t)value), value >> 32);
}

/** Unsigned LEB128. */
CM_INLINE char *cm_put_varint(char *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out = (char)value;
    return out + 1;
}

// Copies a text of one to two `piece`s as two pieces that overlap.
CM_INLINE cm_chunk cm_copy_short(char *out, cm_str text, size_t piece) {
    uint64_t first = 0x2020202020202020, last = first;
    memcpy(&first, text.data, piece);
    memcpy(&last, text.data + text.size - piece, piece);
    memcpy(out, &first, piece);
    memcpy(out + text.size - piece, &last, piece);
    return cm_chunk_special(cm_chunk_of_words(first, last));
}

CM_INLINE cm_chunk cm_copy_chunk(char *out, cm_str text, size_t at) {
    cm_chunk bytes = cm_chunk_at(text.data + at);
    memcpy(out + at, &bytes, sizeof bytes);
    return cm_chunk_special(bytes);
}

/** The text in quotes, or NULL if it may need escaping. Few names do, so it copies first and asks
 *  afterwards. */
CM_INLINE char *cm_put_plain_json(char *out, cm_str text) {
    cm_chunk special;
    *out++ = '"';
    if (text.size >= CM_CHUNK) {
        size_t last = text.size - CM_CHUNK;
        special = cm_copy_chunk(out, text, last);
        for (size_t at = 0; at < last; at += (size_t)3 * CM_CHUNK)
            special |= cm_copy_chunk(out, text, at) |
                       cm_copy_chunk(out, text, CM_MIN(at + CM_CHUNK, last)) |
                       cm_copy_chunk(out, text, CM_MIN(at + (size_t)2 * CM_CHUNK, last));
    } else if (text.size >= 4) {
        special = text.size >= 8 ? cm_copy_short(out, text, 8) : cm_copy_short(out, text, 4);
    } else {
        return NULL;
    }
    out[text.size] = '"';
    return cm_chunk_bits(special) ? NULL : out + text.size + 1;
}
