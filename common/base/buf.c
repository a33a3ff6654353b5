#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/put.h"

static const char hex_digits[] = "0123456789abcdef";

void cm_buf_deinit(cm_buf *buf) {
    free(buf->data);
    *buf = (cm_buf){0};
}

char *cm_buf_grow(cm_buf *buf, size_t extra) {
    buf->capacity = CM_MAX(buf->size + extra + 64, buf->capacity * 2);
    return cm_realloc(buf->data, buf->capacity, 1);
}

const char *cm_buf_cstr(cm_buf *buf) {
    *cm_buf_room(buf, 1) = '\0';
    return buf->data;
}

cm_str cm_buf_move(cm_buf *from, cm_buf *to) {
    *to = (cm_buf){cm_realloc(from->data, from->size, 1), from->size, from->size};
    *from = (cm_buf){0};
    return cm_buf_str(to);
}

void cm_buf_add_lower(cm_buf *buf, cm_str text) {
    char *out = cm_buf_room(buf, text.size);
    for (size_t i = 0; i < text.size; i++)
        out[i] = cm_lower(text.data[i]);
    buf->size += text.size;
}

void cm_buf_add_decimal(cm_buf *buf, uint64_t value) {
    cm_buf_end_at(buf, cm_put_decimal(cm_buf_room(buf, CM_PUT_NUMBER_ROOM), value));
}

void cm_buf_add_hex(cm_buf *buf, uint64_t value) {
    cm_buf_end_at(buf, cm_put_hex(cm_buf_room(buf, CM_PUT_NUMBER_ROOM), value));
}

void cm_buf_add_varint(cm_buf *buf, uint64_t value) {
    cm_buf_end_at(buf, cm_put_varint(cm_buf_room(buf, CM_PUT_NUMBER_ROOM), value));
}

void cm_buf_add_sized(cm_buf *buf, cm_str text) {
    cm_buf_add_varint(buf, text.size);
    cm_buf_add_str(buf, text);
}

void cm_buf_printf(cm_buf *buf, const char *format, ...) {
    for (size_t room = 256;;) {
        va_list args;
        va_start(args, format);
        int size = vsnprintf(cm_buf_room(buf, room), room, format, args);
        va_end(args);
        if (size < 0)
            return;
        if ((size_t)size < room) {
            buf->size += (size_t)size;
            return;
        }
        room = (size_t)size + 1;
    }
}

void cm_hex_encode(const void *bytes, size_t size, char *out) {
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        *out++ = hex_digits[byte >> 4];
        *out++ = hex_digits[byte & 15];
    }
    *out = '\0';
}

bool cm_hex_decode(cm_str digits, cm_buf *out) {
    for (; digits.size >= 2; digits = cm_str_skip(digits, 2)) {
        int high = cm_hex_value(digits.data[0]), low = cm_hex_value(digits.data[1]);
        if (high < 0 || low < 0)
            return false;
        cm_buf_add_char(out, (char)(high << 4 | low));
    }
    return !digits.size;
}
