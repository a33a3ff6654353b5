// What Visual Studio's Call Stack window copies.
#include "report/text/listing.h"

// "> [Inline Frame] easel.exe!Palette::at(int) Line 41  C++", or "ntdll.dll!00007ffb1234()
// Unknown".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    text = cm_str_trim(cm_str_skip(text, cm_str_starts(text, ">")));
    frame->is_inline = cm_str_eat(&text, "[Inline Frame] ");
    bool has_image = cm_row_take_image(&text, "!", frame) && cm_str_holds(frame->image, ".");
    size_t end = cm_str_find_last(text, ")");
    cm_str tail = cm_str_trim(cm_str_skip(text, end + 1));
    uint64_t number = 0;
    if (cm_str_eat(&tail, "Line ") && cm_str_to_decimal(cm_line_take_digits(&tail), &number))
        frame->name.line = (uint32_t)CM_MIN(number, INT32_MAX);
    bool is_sure = frame->name.line || cm_str_is(tail, "C") || cm_str_ends(tail, "C++") ||
                   cm_str_ends(tail, "Unknown");
    if (end == text.size || !is_sure)
        return CM_ROW_NONE;
    frame->name.function = cm_str_head(text, end + 1);
    cm_str name = cm_str_cut(&text, "(");
    if ((frame->has_address = name.size % 8 == 0 && cm_str_to_hex(name, &frame->address)))
        frame->name.function.size = 0;
    return has_image ? CM_ROW_SURE : frame->has_address ? CM_ROW_MAYBE : CM_ROW_NONE;
}

static void read_visual_studio(cm_listing *in) {
    cm_trust trust = CM_TRUST_PREWALKED;
    for (cm_str value; cm_listing_next(in);) {
        cm_draft_frame *last = cm_draft_last_frame(&in->draft);
        cm_str line = in->line;
        if (in->fit) {
            in->row.frame.trust = trust;
            cm_listing_add_row(in);
        } else if (cm_str_holds_any(line, CM_TEXTS("[External Code]", "[Frames below may be"))) {
            trust = cm_str_holds(line, "[Frames") ? CM_TRUST_SCAN : trust;
            cm_listing_skip(in);
        } else if (last && cm_str_eat(&line, "at ") && cm_str_ends(line, ")")) { // "at C:\a.c(5)"
            last->name.file = cm_str_head(line, cm_str_find_last(line, "("));
            cm_listing_skip(in);
        } else if (!last && cm_str_holds(line, " at 0x") && cm_line_after(line, ": 0x", &value)) {
            cm_str_cut(&value, ": "); // "Exception thrown at 0x1 in a.exe: 0xC0000005: Access …"
            cm_draft_add_message(&in->draft, value);
        }
    }
}

const cm_text_format cm_text_visual_studio = {
    .name = "Visual Studio",
    .row_signs = CM_TEXTS("!"),
    .parse_row = parse_row,
    .openings = CM_TEXTS("Exception thrown at 0x", "Unhandled exception at 0x"),
    .read = read_visual_studio,
};
