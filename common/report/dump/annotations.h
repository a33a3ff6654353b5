// Crashpad's own stream in a minidump: the report's and the client's ids, and the annotations.
#pragma once

#include "report/dump/draft.h"

void cm_minidump_read_annotations(cm_dump_draft *draft, cm_cursor stream);

/** Takes a size and an offset, and gives that part of the file, or as much of it as there is. */
static inline cm_str cm_minidump_take_part(const cm_dump_draft *draft, cm_cursor *in) {
    uint32_t size = cm_cursor_u32(in), offset = cm_cursor_u32(in);
    return cm_str_slice(draft->bytes, offset, offset ? size : 0);
}

/** The bytes that follow their size at this offset. */
static inline cm_str cm_minidump_sized_at(const cm_dump_draft *draft, uint64_t offset) {
    cm_cursor in = cm_cursor_at(draft->bytes, offset);
    return cm_cursor_take(&in, offset ? cm_cursor_u32(&in) : 0);
}
