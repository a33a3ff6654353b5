#include "symmap/tail_path.h"

#include "base/cursor.h"

// Every frame that a record is for carries it through the caches.
enum { LONGEST_RECORD = 2048 };

static void add_number(cm_buf *out, uint64_t number) { cm_buf_add_varint(out, number + 1); }
static uint64_t take_number(cm_cursor *in) { return cm_cursor_varint(in) - 1; }

void cm_tail_path_add(const cm_tail_path *path, cm_buf *record) {
    size_t before = record->size;
    add_number(record, path->count << 2 | path->is_only_way_out << 1 | (path->size != 0));
    if (path->size) {
        add_number(record, path->start);
        add_number(record, path->size);
    } else {
        add_number(record, path->name.size);
        cm_buf_add_str(record, path->name);
    }
    for (size_t i = 0; i < path->count; i++)
        add_number(record, path->jumps[i].address << 1 | path->jumps[i].exact);
    bool has_zero = memchr(record->data + before, 0, record->size - before) != NULL;
    if (record->size > LONGEST_RECORD || has_zero)
        record->size = before;
}

bool cm_tail_path_next(cm_str *record, cm_tail_path *path) {
    cm_cursor in = cm_cursor_over(*record);
    uint64_t flags = take_number(&in);
    if (flags >> 2 > CM_MOST_TAIL_CALLS)
        return false;
    path->count = flags >> 2;
    path->is_only_way_out = flags & 2;
    path->start = flags & 1 ? take_number(&in) : 0;
    path->size = flags & 1 ? take_number(&in) : 0;
    path->name = cm_cursor_take(&in, flags & 1 ? 0 : take_number(&in));
    for (size_t i = 0; i < path->count; i++) {
        uint64_t code = take_number(&in);
        path->jumps[i].address = code >> 1;
        path->jumps[i].exact = code & 1;
    }
    *record = in.rest;
    return !in.failed;
}
