// The fields of a Protocol Buffers message, with no schema. Reading allocates nothing.
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

typedef enum {
    CM_WIRE_VARINT = 0,
    CM_WIRE_FIXED64 = 1,
    CM_WIRE_BYTES = 2,
    CM_WIRE_FIXED32 = 5,
} cm_wire_type;

typedef struct {
    uint64_t number;
    cm_wire_type type;
    uint64_t value; // Of a varint or a fixed-size field.
    cm_str bytes;   // Of a string, a message or a packed list.
} cm_protobuf_field;

/** Returns false at the message's end, and where it is broken, which sets the cursor's `failed`. */
static inline bool cm_protobuf_next(cm_cursor *message, cm_protobuf_field *field) {
    if (!message->rest.size)
        return false;
    uint64_t key = cm_cursor_varint(message);
    *field = (cm_protobuf_field){.number = key >> 3, .type = (cm_wire_type)(key & 7)};
    if (field->type == CM_WIRE_VARINT)
        field->value = cm_cursor_varint(message);
    else if (field->type == CM_WIRE_FIXED64 || field->type == CM_WIRE_FIXED32)
        field->value = cm_cursor_uint(message, field->type == CM_WIRE_FIXED64 ? 8 : 4);
    else if (field->type == CM_WIRE_BYTES)
        field->bytes = cm_cursor_sized(message);
    else
        cm_cursor_fail(message);
    if (!field->number)
        cm_cursor_fail(message);
    return !message->failed;
}

static inline void cm_protobuf_add_varint(cm_buf *out, uint64_t number, uint64_t value) {
    cm_buf_add_varint(out, number << 3 | CM_WIRE_VARINT);
    cm_buf_add_varint(out, value);
}

static inline void cm_protobuf_add_fixed64(cm_buf *out, uint64_t number, uint64_t value) {
    cm_buf_add_varint(out, number << 3 | CM_WIRE_FIXED64);
    for (int shift = 0; shift < 64; shift += 8)
        cm_buf_add_char(out, (char)(value >> shift));
}

static inline void cm_protobuf_add_bytes(cm_buf *out, uint64_t number, cm_str bytes) {
    cm_buf_add_varint(out, number << 3 | CM_WIRE_BYTES);
    cm_buf_add_sized(out, bytes);
}
