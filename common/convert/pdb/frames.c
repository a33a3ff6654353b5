#include "convert/pdb/readers.h"

#include "convert/unwind/frame_data.h"

enum { FRAME_DATA_SIZE = 32, FPO_SIZE = 16, FPO_WITH_FRAME_POINTER = 3 };

static cm_address_range take_range(cm_cursor *in) {
    uint64_t start = cm_cursor_u32(in);
    return (cm_address_range){start, start + cm_cursor_u32(in)};
}

static void add_rule(cm_address_range linked, const cm_frame_data *frame,
                     const cm_pdb_layout *layout, cm_unwind_builder *builder) {
    CM_SCOPED(cm_buf) rule = {0};
    cm_frame_data_compile(frame, &rule);
    for (cm_address_range piece; cm_pdb_next_piece(layout, &linked, &piece);)
        cm_unwind_builder_add_bytes(builder, piece.start, piece.end, cm_buf_str(&rule));
}

void cm_pdb_read_frames(cm_str frame_data, cm_str fpo_records, cm_str strings,
                        const cm_pdb_layout *layout, cm_unwind_builder *builder) {
    for (cm_cursor in = cm_cursor_at(frame_data, frame_data.size % FRAME_DATA_SIZE);
         in.rest.size;) {
        cm_address_range range = take_range(&in);
        cm_frame_data frame = {.local_size = cm_cursor_u32(&in)};
        frame.parameter_size = (uint32_t)cm_cursor_u64(&in);
        cm_cursor program = cm_cursor_at(strings, cm_cursor_u32(&in));
        frame.program = cm_cursor_cstr(&program);
        frame.saved_size = cm_cursor_u64(&in) >> 16 & UINT16_MAX;
        add_rule(range, &frame, layout, builder);
    }
    cm_unwind_builder_settle(builder);
    for (cm_cursor in = cm_cursor_over(fpo_records); in.rest.size >= FPO_SIZE;) {
        cm_address_range range = take_range(&in);
        cm_frame_data frame = {.local_size = 4 * cm_cursor_u32(&in)};
        frame.parameter_size = 4U * cm_cursor_u16(&in);
        unsigned attributes = cm_cursor_u16(&in);
        frame.saved_size = 4 * (attributes >> 8 & 7);
        frame.saves_ebp = attributes >> 12 & 1;
        frame.has_frame_pointer = attributes >> 14 == FPO_WITH_FRAME_POINTER;
        add_rule(range, &frame, layout, builder);
    }
}
