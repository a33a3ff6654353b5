// LLVM's stack dumps, which Swift's compiler prints too, and Chromium's.
#include "report/text/listing.h"

// "#3 0x55d0 draw(int) (/opt/app+0x1efd)", "#4 0x55d0 draw(int) /src/a.cc:212:9", or Chromium's
// "#5 0x55d0 draw() [../../a.cc:12:3]".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    if (!cm_row_take_number(&text, "#", "", row) || !cm_row_take_address(&text, frame) ||
        cm_str_starts(text, "in "))
        return CM_ROW_NONE;
    cm_str before = text, module;
    if (cm_line_take_group(&before, "(", &module) && cm_row_set_image_offset(module, frame))
        text = before;
    if (frame->has_offset || cm_row_cut_source(&text, "[]", frame))
        cm_row_set_function(text, frame);
    else
        cm_row_set_function_and_source(text, frame);
    frame->is_return = true;
    return frame->has_offset || frame->name.file.size ? CM_ROW_SURE : CM_ROW_MAYBE;
}

static void read_llvm(cm_listing *in) {
    for (cm_str value; cm_listing_next(in);) {
        if (in->fit)
            cm_listing_add_row(in);
        else if (in->draft.frames.count)
            continue;
        else if (cm_line_after(in->line, "Received signal ", &value))
            cm_listing_set_signal(in, value);
        else if (cm_str_holds_any(
                     in->line, CM_TEXTS("Assertion ", "LLVM ERROR: ", "UNREACHABLE ", ":FATAL:")))
            cm_draft_add_message(&in->draft, in->line);
    }
}

const cm_text_format cm_text_llvm = {
    .name = "LLVM",
    .row_signs = CM_TEXTS(CM_HASH_AND_DIGIT),
    .parse_row = parse_row,
    .openings = CM_TEXTS("Stack dump:", "PLEASE submit a bug", "LLVM ERROR: ", ": Assertion `",
                         "Received signal ", ":FATAL:"),
    .repeats_address_of_inlines = true,
    .read = read_llvm,
};
