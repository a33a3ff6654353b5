// Bounds-checked reading of binary data.
//
// A read past the end gives zero, empties the cursor and sets `failed`, which stays set. A reader
// can therefore take a whole record and check once.
#pragma once

#include "base/str.h"

typedef struct {
    cm_str rest;
    bool big_endian, failed;
} cm_cursor;

static inline cm_cursor cm_cursor_over(cm_str bytes) { return (cm_cursor){.rest = bytes}; }

static inline void cm_cursor_fail(cm_cursor *cursor) {
    cursor->rest = cm_str_skip(cursor->rest, cursor->rest.size);
    cursor->failed = true;
}

static inline cm_str cm_cursor_take(cm_cursor *cursor, uint64_t size) {
    if (size > cursor->rest.size) {
        cm_cursor_fail(cursor);
        return cursor->rest;
    }
    cm_str bytes = cm_str_head(cursor->rest, size);
    cursor->rest = cm_str_skip(cursor->rest, size);
    return bytes;
}

/** A cursor over the next `size` bytes. */
static inline cm_cursor cm_cursor_split(cm_cursor *cursor, uint64_t size) {
    cm_str part = cm_cursor_take(cursor, size);
    return (cm_cursor){.rest = part, .big_endian = cursor->big_endian, .failed = cursor->failed};
}

/** A cursor from `offset` to the end of `bytes`. */
static inline cm_cursor cm_cursor_at(cm_str bytes, uint64_t offset) {
    cm_cursor cursor = cm_cursor_over(bytes);
    cm_cursor_take(&cursor, offset);
    return cursor;
}

/** An unsigned integer of 1 to 8 bytes. */
static inline uint64_t cm_cursor_uint(cm_cursor *cursor, size_t width) {
    cm_str bytes = cm_cursor_take(cursor, width);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | (uint8_t)bytes.data[cursor->big_endian ? i : bytes.size - 1 - i];
    return value;
}

static inline uint8_t cm_cursor_u8(cm_cursor *cursor) { return (uint8_t)cm_cursor_uint(cursor, 1); }
static inline uint16_t cm_cursor_u16(cm_cursor *cursor) {
    return (uint16_t)cm_cursor_uint(cursor, 2);
}
static inline uint32_t cm_cursor_u32(cm_cursor *cursor) {
    return (uint32_t)cm_cursor_uint(cursor, 4);
}
static inline uint64_t cm_cursor_u64(cm_cursor *cursor) { return cm_cursor_uint(cursor, 8); }

/** Unsigned LEB128. */
static inline uint64_t cm_cursor_varint(cm_cursor *cursor) {
    if (cursor->rest.size && (uint8_t)*cursor->rest.data < 0x80) { // Most have one byte.
        cursor->rest.size--;
        return (uint8_t)*cursor->rest.data++;
    }
    uint64_t value = 0;
    for (size_t i = 0; i < cursor->rest.size; i++) {
        uint8_t byte = (uint8_t)cursor->rest.data[i];
        if (i < 10)
            value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            cursor->rest = cm_str_skip(cursor->rest, i + 1);
            return value;
        }
    }
    cm_cursor_fail(cursor);
    return 0;
}

/** Signed LEB128. */
static inline int64_t cm_cursor_signed_varint(cm_cursor *cursor) {
    size_t before = cursor->rest.size;
    uint64_t value = cm_cursor_varint(cursor);
    size_t bits = (before - cursor->rest.size) * 7;
    if (bits && bits < 64 && (value >> (bits - 1) & 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

/** A varint length, then that many bytes. */
static inline cm_str cm_cursor_sized(cm_cursor *cursor) {
    return cm_cursor_take(cursor, cm_cursor_varint(cursor));
}

/** Text that ends in NUL, without the NUL. */
static inline cm_str cm_cursor_cstr(cm_cursor *cursor) {
    size_t size = cursor->rest.size ? strnlen(cursor->rest.data, cursor->rest.size) : 0;
    return cm_str_head(cm_cursor_take(cursor, size + 1), size);
}
