// A FreeBSD panic, from its console or a text dump.
#include "report/text/listing.h"

// ddb's "spool_take() at spool_take+0xbb/frame 0xfffffe00", or "#3 0xffffffff80c0 at panic+0x43".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    bool is_numbered = cm_row_take_number(&text, "#", "", row) && cm_row_take_address(&text, frame);
    if ((!is_numbered && !cm_str_ends(cm_str_next_word(&text), "()")) || !cm_str_eat(&text, "at "))
        return CM_ROW_NONE;
    cm_str place = cm_str_cut(&text, "/frame 0x");
    if (!cm_row_take_address(&place, frame))
        cm_row_set_function(place, frame);
    bool has_offset = cm_str_holds(place, "+0x");
    return cm_str_holds(place, " ") || !(text.size || has_offset) ? CM_ROW_NONE : CM_ROW_SURE;
}

static void read_freebsd(cm_listing *in) {
    cm_crash *crash = in->draft.crash;
    crash->dialect = CM_DIALECT_KERNEL;
    crash->os = cm_str_of("FreeBSD");
    for (cm_str value; cm_listing_next(in);) {
        cm_str line = in->line;
        if (in->fit) {
            cm_listing_add_row(in);
            // Only ddb steps through a trap's frame. The numbered rows skip the code that faulted.
            if (in->row.has_number && cm_str_is(in->row.frame.name.function, "calltrap"))
                cm_listing_add_gap(in);
        } else if (cm_str_starts(line, "--- ")) {
            cm_listing_skip(in);
        } else if (in->draft.frames.count &&
                   cm_str_holds_any(line, CM_TEXTS("KDB: ", "Uptime: "))) {
            break;
        } else if (cm_str_starts_any(line, CM_TEXTS("panic: ", "Fatal trap "))) {
            cm_draft_add_message(&in->draft, crash->reason.size ? line : (cm_str){0});
            crash->reason = cm_str_or(crash->reason, line);
        } else if (cm_str_starts(line, "fault virtual address") &&
                   cm_line_after(line, "= ", &value)) {
            cm_listing_set_fault_address(in, value);
        } else if (cm_str_starts(line, "time = ")) {
            in->draft.distinguishing_text = line;
        }
    }
}

const cm_text_format cm_text_freebsd = {
    .name = "FreeBSD",
    .row_signs = CM_TEXTS(" at "),
    .parse_row = parse_row,
    .openings = CM_TEXTS("panic: ", "Fatal trap "),
    .read = read_freebsd,
};
