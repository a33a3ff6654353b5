#include "intake/routes/message_pack.h"

#include <msgpack.h>

enum { DEEPEST = 32 };

static json_t *read_scalar(cm_cursor *in) {
    msgpack_object value;
    size_t size = 0;
    if (msgpack_unpack(in->rest.data, in->rest.size, &size, &(msgpack_zone){0}, &value) <=
        MSGPACK_UNPACK_CONTINUE) {
        cm_cursor_fail(in);
        return NULL;
    }
    in->rest = cm_str_skip(in->rest, size);
    switch (value.type) {
    case MSGPACK_OBJECT_STR:
        return cm_json_string((cm_str){value.via.str.ptr, value.via.str.size});
    case MSGPACK_OBJECT_BOOLEAN:
        return json_boolean(value.via.boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return json_integer(value.via.i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return json_real(value.via.f64);
    default:
        return NULL;
    }
}

// libmsgpack would allocate for as many members as a container claims to have, which is gigabytes
// for five bytes. So it reads only the other values.
static json_t *read_value(cm_cursor *in, int depth, size_t *room) {
    if (!*room) {
        cm_cursor_fail(in);
        return NULL;
    }
    --*room;
    unsigned tag = in->rest.size ? (unsigned char)*in->rest.data : 0;
    if (!(tag >= 0x80 && tag <= 0x9f) && !(tag >= 0xdc && tag <= 0xdf))
        return read_scalar(in);
    cm_cursor_u8(in);
    uint64_t members = tag < 0xdc ? tag & 15 : cm_cursor_uint(in, tag & 1 ? 4 : 2);
    json_t *container = tag <= 0x8f || tag >= 0xde ? json_object() : json_array();
    if (depth == DEEPEST)
        cm_cursor_fail(in);
    for (uint64_t i = 0; i < members && !in->failed; i++) {
        json_auto_t *first = read_value(in, depth + 1, room);
        if (json_is_array(container))
            json_array_append(container, first);
        else
            json_object_set_new(container, json_string_value(first),
                                read_value(in, depth + 1, room));
    }
    return container;
}

json_t *cm_message_pack_read(cm_cursor *in, size_t *room) { return read_value(in, 0, room); }
