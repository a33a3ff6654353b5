// The backtrace of Godot's crash handler, on each system.
#include "report/text/apple.h"
#include "report/text/listing.h"

#define TITLE ": Program crashed"

extern const cm_text_format cm_text_glibc;

// "[2] Node::ready() (scene/node.cpp:211)". With no name, the number is followed by a row of the
// system's own backtrace, or by an excuse.
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    cm_row inner = {0};
    if (cm_str_holds(text, "(res://") || !cm_row_take_number(&text, "[", "]", row))
        return CM_ROW_NONE;
    if (cm_str_holds(cm_str_head(text, cm_str_find(text, ") - ")), "+") &&
        cm_str_holds(text, ") - "))
        cm_str_cut(&text, ") - "); // "7f1a79a45330 (main+45330) - "
    bool has_source =
        cm_row_cut_source(&text, "()", frame) || cm_line_take_group(&text, "(??:", &(cm_str){0});
    if (cm_str_ends(text, "]") ? cm_text_glibc.parse_row(text, &inner)
                               : cm_apple_parse_row(text, &inner)) {
        *frame = inner.frame;
        return CM_ROW_SURE;
    }
    if (!cm_str_starts_any(text, CM_TEXTS("<", "??", "error(", "0x", "/")))
        cm_row_set_function(text, frame);
    if (cm_line_take_group(&frame->name.function, "(in ", &frame->image)) // From atos.
        return CM_ROW_SURE;
    return has_source ? CM_ROW_SURE : CM_ROW_NONE;
}

static void read_godot(cm_listing *in) {
    bool is_in_stack = false, counts_from_zero = false;
    for (cm_str value;
         cm_listing_next(in) && !(is_in_stack && cm_str_holds(in->line, "-- END OF "));) {
        if (in->fit || (in->row.has_number && is_in_stack)) {
            counts_from_zero |= !in->row.number;
            in->row.number -= !counts_from_zero;
            cm_listing_add_row(in);
        } else if (cm_line_after(in->line, TITLE " with signal ", &value)) {
            cm_listing_set_signal(in, value);
        } else if (cm_line_after(in->line, "Engine version: ", &value)) {
            cm_draft_add_tag(&in->draft, "engine", value);
        }
        is_in_stack |= in->fit || cm_str_holds(in->line, "Dumping the backtrace");
    }
}

const cm_text_format cm_text_godot = {
    .name = "Godot",
    .row_signs = CM_TEXTS("0] ", "1] ", "2] ", "3] ", "4] ", "5] ", "6] ", "7] ", "8] ", "9] "),
    .parse_row = parse_row,
    .openings = CM_TEXTS(TITLE),
    .titles = CM_TEXTS(TITLE),
    .read = read_godot,
};
