#include "symmap/layout.h"

#include "base/cursor.h"

void cm_layout_write(const cm_layout *layout, cm_buf *out) {
    cm_buf_add_varint(out, layout->source);
    cm_buf_add_varint(out, layout->base);
    cm_buf_add_varint(out, layout->kernel_text);
    cm_buf_add_varint(out, layout->segment_count);
    for (size_t i = 0; i < layout->segment_count; i++) {
        cm_buf_add_varint(out, layout->segments[i].file_offset);
        cm_buf_add_varint(out, layout->segments[i].size);
        cm_buf_add_varint(out, layout->segments[i].address);
    }
}

cm_layout cm_layout_read(cm_str bytes) {
    cm_cursor in = cm_cursor_over(bytes);
    uint64_t source = cm_cursor_varint(&in);
    cm_layout layout = {.source = (cm_layout_source)CM_MIN(source, CM_LAYOUT_EXACT)};
    layout.base = cm_cursor_varint(&in);
    layout.kernel_text = cm_cursor_varint(&in);
    uint64_t count = cm_cursor_varint(&in);
    layout.segment_count = CM_MIN(count, CM_MAX_CODE_SEGMENTS);
    for (size_t i = 0; i < layout.segment_count; i++) {
        layout.segments[i].file_offset = cm_cursor_varint(&in);
        layout.segments[i].size = cm_cursor_varint(&in);
        layout.segments[i].address = cm_cursor_varint(&in);
    }
    return in.failed ? (cm_layout){0} : layout;
}

bool cm_layout_find_file_offset(const cm_layout *layout, uint64_t file_offset, uint64_t *offset) {
    bool is_found = false;
    for (size_t i = 0; i < layout->segment_count; i++) {
        const cm_code_segment *segment = &layout->segments[i];
        uint64_t distance = file_offset - segment->file_offset;
        if (distance > segment->size)
            continue;
        *offset = segment->address + distance - layout->base;
        is_found = true;
        if (distance < segment->size) // Else it is a return address, unless another starts here.
            break;
    }
    return is_found;
}

bool cm_layout_covers(const cm_layout *layout, uint64_t offset) {
    for (size_t i = 0; i < layout->segment_count; i++)
        if (layout->base + offset - layout->segments[i].address <= layout->segments[i].size)
            return true;
    return false;
}

bool cm_layout_improve(cm_layout *layout, const cm_layout *other) {
    size_t size = other->segment_count * sizeof *other->segments;
    if (other->source <= layout->source || (other->segment_count == layout->segment_count &&
                                            memcmp(other->segments, layout->segments, size) == 0))
        return false;
    cm_layout own = *layout;
    *layout = *other;
    // A tool such as patchelf may have put a segment in front of the program, and moved its base.
    layout->base = own.source ? own.base : other->base;
    layout->kernel_text = own.kernel_text ? own.kernel_text : other->kernel_text;
    return true;
}
