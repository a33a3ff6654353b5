// The text of Breakpad's minidump_stackwalk, and of rust-minidump's.
#include "report/text/listing.h"

// "1  app!draw(int) [a.cc : 52 + 0x5]", "2  app!draw + 0x1a", "3  libz.so + 0x4a10" or "4  0x7f10".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    if (!cm_row_take_number(&text, "", "", row))
        return CM_ROW_NONE;
    if (cm_row_take_address(&text, frame))
        return text.size && !cm_str_starts(text, "(unloaded ") ? CM_ROW_NONE : CM_ROW_MAYBE;
    size_t mark = cm_str_find(text, "!"), bracket = cm_str_find_last(text, " [");
    if (cm_str_holds(cm_str_head(text, mark), "  ") ||
        !cm_str_holds_any(text, CM_TEXTS(" + 0x", " : ")))
        return CM_ROW_NONE;
    if (mark == text.size)
        return !cm_row_set_image_offset(text, frame) || cm_str_holds(frame->image, " 0x")
                   ? CM_ROW_NONE
               : cm_str_holds(frame->image, " ") ? CM_ROW_MAYBE
                                                 : CM_ROW_SURE;
    frame->image = cm_str_head(text, mark);
    cm_str place = cm_str_skip(text, bracket + strlen(" [")), file = cm_str_cut(&place, " : ");
    uint64_t line;
    if (cm_str_to_decimal(cm_line_take_digits(&place), &line) && line <= INT32_MAX) {
        frame->name = (cm_location){.file = file, .line = (uint32_t)line};
        text.size = bracket;
    }
    cm_row_set_function(cm_str_skip(text, mark + 1), frame);
    return cm_str_holds(frame->image, " ") ? CM_ROW_MAYBE : CM_ROW_SURE;
}

static void read_trust(cm_str text, cm_draft_frame *frame) {
    bool is_cfi = cm_str_holds(text, "call frame info");
    frame->is_inline = cm_str_starts(text, "inlin");
    frame->trust = cm_str_holds(text, "scanning") ? (is_cfi ? CM_TRUST_CFI_SCAN : CM_TRUST_SCAN)
                   : cm_str_holds(text, "frame pointer") ? CM_TRUST_FP
                   : is_cfi                              ? CM_TRUST_CFI
                                                         : CM_TRUST_PREWALKED;
}

static void read_stackwalk(cm_listing *in) {
    cm_draft *draft = &in->draft;
    for (cm_str value; cm_listing_next(in);) {
        cm_str line = in->line;
        cm_draft_frame *last = cm_draft_last_frame(draft);
        if (in->fit) {
            cm_listing_add_row(in);
        } else if (last && cm_str_eat(&line, "Found by: ")) {
            read_trust(line, last);
        } else if (cm_str_eat(&line, "Thread ") && (value = cm_line_take_digits(&line)).size) {
            size_t index = cm_listing_add_thread(in, value, (cm_str){0});
            draft->crash->crashed = cm_str_holds(line, "(crashed)") ? index : draft->crash->crashed;
        } else if (cm_line_after(line, "Crash reason:", &value)) {
            draft->crash->reason = value;
        } else if (cm_line_after(line, "Crash address:", &value)) {
            cm_listing_set_fault_address(in, value);
        } else if (cm_line_after(line, "(WARNING: No symbols, ", &value)) {
            // "0x1000 - 0x1fff  app.exe  1.0  (WARNING: No symbols, app.pdb, 5A9832E51)"
            cm_str_cut(&line, "  ");
            cm_listed_image image = {.path = cm_str_cut(&line, "  "),
                                     .debug_file = cm_str_cut(&value, ", ")};
            image.id = cm_str_cut(&value, ")");
            cm_draft_add_image(draft, image);
        }
    }
}

const cm_text_format cm_text_stackwalk = {
    .name = "minidump_stackwalk",
    .row_signs = CM_TEXTS(" + 0x"),
    .parse_row = parse_row,
    .openings = CM_TEXTS("Operating system: ", "Crash reason: "),
    .read = read_stackwalk,
};
