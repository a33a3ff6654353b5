#include "report/text/apple.h"
#include "report/text/row.h"

enum { LONGEST_IMAGE_NAME = 128, PADDED_IMAGE_NAME = 26, SHORTEST_ADDRESS = 3 };
enum { LONGEST_FUNCTION = 64 * 1024, LONG_FUNCTION = 4096 };

// "(main.m:3)". TestFlight writes line -1 where it has none, and Sentry the file alone.
static void cut_source(cm_str *text, cm_draft_frame *frame) {
    cm_str rest = *text, inner;
    if (cm_line_take_group(&rest, "(", &inner) &&
        (cm_line_to_source(inner, &frame->name.file, &frame->name.line) ||
         cm_str_ends(inner, ":-1") || cm_str_is(inner, "<compiler-generated>") ||
         (cm_str_holds(inner, ".") && !cm_str_holds_any(inner, CM_TEXTS(" ", "..", ":")))))
        *text = rest;
}

// "0x100000000 + 4242", "Viewer + 4242", "main + 12 (main.m:3)" or "main (in Viewer) (main.m:3)".
static void parse_symbol(cm_str text, cm_draft_frame *frame) {
    uint64_t distance = 0;
    cm_str inner;
    cut_source(&text, frame);
    bool has_distance = cm_row_cut_offset(&text, &distance);
    cut_source(&text, frame);
    cm_line_take_group(&text, "(in ", &inner);
    bool is_base = cm_str_starts(text, "0x") && cm_str_to_hex(text, &(uint64_t){0});
    if (is_base || cm_str_equal(text, frame->image)) {
        frame->offset = has_distance ? distance : frame->offset;
        frame->has_offset |= has_distance;
    } else if (!cm_line_take_group(&(cm_str){text.data, text.size}, "(", &inner) ||
               inner.size + 2 < text.size) { // Not "(Missing)", which Crashlytics translates.
        frame->name.function = text;
        frame->distance = distance;
    }
}

size_t cm_apple_parse_frame(cm_str text, cm_draft_frame *frame) {
    size_t column = cm_str_find(cm_str_head(text, LONGEST_IMAGE_NAME), "0x");
    cm_str rest = cm_str_skip(text, column), inner;
    frame->image = cm_str_trim(cm_str_head(text, column));
    if (!cm_str_starts(rest, "0x") || !cm_line_take_hex(&rest, &frame->address) ||
        text.size - column - rest.size < SHORTEST_ADDRESS ||
        (rest.size && !cm_is_space(rest.data[0])))
        return SIZE_MAX;
    frame->has_address = true;
    cm_str_eat(&frame->image, "+ ");
    if (cm_str_holds_any(frame->image, CM_TEXTS(":", "|", "  ", "\t"))) // It has a log's prefix.
        return SIZE_MAX;
    rest = cm_str_trim(rest);
    frame->is_inline = cm_str_eat(&rest, "[inlined] ") || cm_str_ends(rest, "[inlined]");
    if (cm_str_ends(rest, "[inlined]"))
        rest = cm_str_trim(cm_str_head(rest, cm_str_find_last(rest, "[")));
    if (cm_line_take_group(&rest, "(Missing UUID", &inner) && frame->address <= UINT32_MAX)
        frame->image_id = inner;
    // A name may follow the offset, as a comment or in brackets.
    if (cm_str_starts(rest, "0x") || (frame->image.size && cm_str_holds(rest, "// "))) {
        inner = rest;
        rest = cm_str_trim(cm_str_cut(&inner, "// "));
        if (inner.size || cm_line_take_group(&rest, "(", &inner))
            parse_symbol(cm_str_trim(inner), frame);
    }
    parse_symbol(rest, frame);
    frame->image.size = cm_str_is(frame->image, "???") ? 0 : frame->image.size;
    return column;
}

cm_row_fit cm_apple_parse_row(cm_str text, cm_row *row) {
    const cm_draft_frame *frame = &row->frame;
    if (!cm_row_take_number(&text, "", "", row))
        return CM_ROW_NONE;
    size_t column = cm_apple_parse_frame(text, &row->frame);
    if (!column || column == SIZE_MAX || cm_str_ends(frame->image, " +") ||
        cm_str_holds(frame->image, "!")) // That is WinDbg's.
        return CM_ROW_NONE;
    bool is_padded = column >= PADDED_IMAGE_NAME && column > frame->image.size + 1;
    if (is_padded || frame->has_offset || frame->distance || frame->name.line)
        return CM_ROW_SURE;
    bool is_prose = cm_str_holds(frame->image, " ") && column == frame->image.size + 1;
    return is_prose || !cm_is_letter(cm_str_or(frame->image, cm_str_of("a")).data[0])
               ? CM_ROW_NONE
               : CM_ROW_MAYBE;
}

// Some tools print the address in place of the distance, and their names are true.
static bool is_beyond(const cm_draft_frame *frame, uint64_t limit) {
    return !frame->name.line && frame->distance >= limit && frame->distance <= UINT32_MAX;
}

// One far name shows that an image is stripped. Then even a nearer one is likely to be false.
static void drop_far_names(cm_draft_frame *frames, size_t count) {
    CM_SCOPED(cm_string_map) stripped = {0};
    for (size_t i = 0; i < count; i++)
        if (is_beyond(&frames[i], LONGEST_FUNCTION))
            *cm_string_map_at(&stripped, frames[i].image) = true;
    for (size_t i = 0; i < count; i++)
        if (is_beyond(&frames[i], LONG_FUNCTION) && cm_string_map_get(&stripped, frames[i].image))
            frames[i].name = (cm_location){0};
}

static bool lies_in(const cm_draft_frame *frame, uint64_t start, uint64_t end) {
    bool is_mach_o = !cm_str_holds(frame->image, ".") || cm_str_ends(frame->image, ".dylib");
    return frame->address >= start && frame->address < end && frame->image.size && is_mach_o &&
           !cm_str_holds(frame->image, "/");
}

// The system's libraries, and no others, lie in dyld's shared cache. Sentry's export adds an
// image's linked address to its frames', which moves an app into the upper part of arm64's cache.
// So that part counts only beside a frame that shows the cache to be in its place.
static void name_system_images(cm_draft *draft) {
    static const uint64_t x86_start = 0x7ff800000000, x86_end = 0x800000000000;
    static const uint64_t arm_start = 0x180000000, arm_middle = 0x200000000, arm_end = 0x280000000;
    cm_draft_frame *frames = draft->frames.items;
    bool is_x86 = false, is_arm = false;
    for (size_t i = 0; i < draft->frames.count; i++) {
        bool is_known = cm_str_starts(frames[i].image, "libsystem_");
        if (cm_str_is(frames[i].name.function, "main") && lies_in(&frames[i], arm_start, arm_end))
            return; // No system library has one, so the addresses are not the process's own.
        is_x86 |= lies_in(&frames[i], x86_start, x86_end);
        is_arm |= lies_in(&frames[i], arm_start, is_known ? arm_end : arm_middle);
    }
    CM_SCOPED(cm_buf) path = {0};
    for (size_t i = 0; i < draft->frames.count && (is_x86 || is_arm); i++) {
        if (!lies_in(&frames[i], is_x86 ? x86_start : arm_start, is_x86 ? x86_end : arm_end))
            continue;
        path.size = 0;
        cm_buf_printf(&path, "/System/Library/%.*s", CM_STR_ARG(frames[i].image));
        frames[i].image = cm_arena_copy(draft->arena, cm_buf_str(&path));
    }
}

void cm_apple_check_frames(cm_draft *draft) {
    drop_far_names(draft->frames.items, draft->frames.count);
    name_system_images(draft);
}
