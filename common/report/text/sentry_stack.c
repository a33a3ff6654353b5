// The raw stack on a Sentry issue's page. Its rows are Apple's, with no number.
#include "report/text/apple.h"
#include "report/text/listing.h"

enum { IMAGE_COLUMNS = 20 };

// "libgale             0x7731f841f8 gale::Atlas::slot (atlas.cc:91)". A longer name runs into the
// address.
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    size_t column = cm_apple_parse_frame(text, frame);
    if (column == SIZE_MAX || !frame->image.size || !cm_is_letter(frame->image.data[0]) ||
        frame->distance || frame->has_offset || cm_str_holds(frame->image, "+0"))
        return CM_ROW_NONE;
    bool has_space = cm_str_holds(frame->image, " ");
    bool is_joined = column >= IMAGE_COLUMNS && column == frame->image.size && !has_space &&
                     !cm_is_one_of(text.data[column - 1], "+=([@");
    if (cm_str_is(frame->name.function, "null") || cm_str_is(frame->name.function, "undefined"))
        frame->name.function.size = 0;
    else if (!frame->name.function.size || cm_is_digit(frame->name.function.data[0]))
        return CM_ROW_NONE;
    if (is_joined || (column == IMAGE_COLUMNS && column > frame->image.size + has_space))
        return CM_ROW_SURE;
    return frame->name.line && !has_space ? CM_ROW_MAYBE : CM_ROW_NONE;
}

static void read_sentry_stack(cm_listing *in) {
    cm_draft *draft = &in->draft;
    bool is_apple = false;
    while (cm_listing_next(in)) {
        cm_str rest = in->line;
        cm_draft_frame *frame = &in->row.frame;
        if (in->fit) {
            is_apple |= cm_str_starts_any(frame->image, CM_TEXTS("libsystem_", "libobjc", "UIKit"));
            cm_listing_add_row(in);
        } else if (!draft->frames.count && cm_str_holds(rest, ": ")) { // "SIGSEGV: Segfault"
            cm_str type = cm_str_cut(&rest, ": ");
            draft->crash->reason = cm_str_cut(&type, " / 0x");
            draft->message.size = 0;
            cm_draft_add_message(draft, rest);
        } else if (!draft->frames.count && cm_str_holds(rest, "0x")) { // It lies in no image.
            cm_listing_add_gap(in);
        }
    }
    if (is_apple)
        cm_apple_check_frames(draft);
}

const cm_text_format cm_text_sentry_stack = {
    .row_signs = CM_TEXTS("0x"),
    .parse_row = parse_row,
    .openings = CM_TEXTS("SIGSEGV: ", "SIGABRT: ", "SIGBUS: ", "SIGILL: ", "SIGTRAP: ", "SIGFPE: ",
                         "EXC_BAD_ACCESS: ", "EXC_BAD_INSTRUCTION: ", "EXC_BREAKPOINT: ",
                         "EXC_CRASH: ", ": Fatal Error: "),
    .repeats_address_of_inlines = true,
    .read = read_sentry_stack,
};
