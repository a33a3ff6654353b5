// A growable byte buffer. All zero is empty.
#pragma once

#include "base/memory.h"
#include "base/str.h"

typedef struct {
    char *data;
    size_t size, capacity;
} cm_buf;

void cm_buf_deinit(cm_buf *buf);
/** For cm_buf_room, which stores the result in `data`. */
__attribute__((returns_nonnull)) char *cm_buf_grow(cm_buf *buf, size_t extra);

/** Makes room for `extra` more bytes and returns where they go. The size does not change. */
CM_INLINE char *cm_buf_room(cm_buf *buf, size_t extra) {
    if (__builtin_expect(extra >= buf->capacity - buf->size, 0))
        buf->data = cm_buf_grow(buf, extra);
    return buf->data + buf->size;
}

/** Takes in what was written into the room, up to `end`. */
CM_INLINE void cm_buf_end_at(cm_buf *buf, const char *end) {
    buf->size = (size_t)(end - buf->data);
}

CM_INLINE void cm_buf_add_bytes(cm_buf *buf, const void *bytes, size_t size) {
    if (size)
        memcpy(cm_buf_room(buf, size), bytes, size);
    buf->size += size;
}

static inline void cm_buf_add_str(cm_buf *buf, cm_str text) {
    cm_buf_add_bytes(buf, text.data, text.size);
}

CM_INLINE void cm_buf_add(cm_buf *buf, const char *text) {
    cm_buf_add_bytes(buf, text, strlen(text));
}

static inline void cm_buf_add_char(cm_buf *buf, char c) {
    *cm_buf_room(buf, 1) = c;
    buf->size++;
}

/** Valid until the buffer changes. */
static inline cm_str cm_buf_str(const cm_buf *buf) { return (cm_str){buf->data, buf->size}; }
/** The same, with a NUL after it. */
const char *cm_buf_cstr(cm_buf *buf);

/** Moves the bytes to an empty buffer, with no spare capacity, and returns them. */
cm_str cm_buf_move(cm_buf *from, cm_buf *to);

void cm_buf_add_lower(cm_buf *buf, cm_str text);
void cm_buf_add_decimal(cm_buf *buf, uint64_t value);
/** "0x" and lowercase digits. */
void cm_buf_add_hex(cm_buf *buf, uint64_t value);
/** Unsigned LEB128. */
void cm_buf_add_varint(cm_buf *buf, uint64_t value);
/** A varint length, then the bytes. */
void cm_buf_add_sized(cm_buf *buf, cm_str text);
__attribute__((format(printf, 2, 3))) void cm_buf_printf(cm_buf *buf, const char *format, ...);

/** Writes two lowercase digits for each byte, and a NUL. */
void cm_hex_encode(const void *bytes, size_t size, char *out);
/** Appends a byte for each pair of digits, up to the first that is none. Returns whether all were.
 */
bool cm_hex_decode(cm_str digits, cm_buf *out);
