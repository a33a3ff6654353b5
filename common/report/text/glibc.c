// The lines of glibc's backtrace_symbols, as Redis, MySQL and home-made handlers print them.
#include "report/text/listing.h"

// "./app(draw+0x1c)[0x59e4]", "/lib/libc.so.6(+0x42520) [0x7f8f]" or "./app[0x4005]".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    size_t bracket = cm_str_find_last(text, "[0x");
    cm_str address = cm_str_skip(text, bracket + 1);
    if (!cm_row_take_address(&address, frame) || !cm_str_is(address, "]"))
        return CM_ROW_NONE;
    cm_str symbol = cm_str_trim(cm_str_head(text, bracket));
    frame->image = cm_str_cut(&symbol, "(");
    frame->is_return = true;
    if (cm_str_holds(frame->image, " ") || (symbol.size && !cm_str_ends(symbol, ")")))
        return CM_ROW_NONE;
    symbol = cm_str_head(symbol, symbol.size - 1);
    if (cm_str_eat(&symbol, "+"))
        frame->has_offset = cm_str_to_hex(symbol, &frame->offset);
    else if (cm_str_holds(symbol, "+0"))
        cm_row_set_function(symbol, frame);
    return frame->has_offset || frame->name.function.size ? CM_ROW_SURE : CM_ROW_MAYBE;
}

static void read_glibc(cm_listing *in) {
    cm_crash *crash = in->draft.crash;
    for (cm_str before = {0}, value; cm_listing_next(in); before = in->line) {
        const cm_draft_frame *frame = &in->row.frame;
        if (in->fit && !cm_str_is(before, "EIP:")) { // Redis shows the faulting row twice.
            cm_listing_add_row(in);
            // Knowing the CPU lets the signer find the handler. No other has such addresses.
            if (frame->address >> 44 == 7 && frame->address % 4)
                crash->arch = cm_str_of("x86_64");
        } else if (in->draft.frames.count) {
            continue;
        } else if (cm_line_after(in->line, "signal: ", &value) ||
                   cm_line_after(in->line, "signal ", &value)) {
            cm_listing_set_signal(in, value);
        } else if (cm_str_starts(in->line, "*** ") || cm_str_holds(in->line, "Assertion ")) {
            cm_draft_add_message(&in->draft, in->line);
        }
    }
}

const cm_text_format cm_text_glibc = {
    .name = "glibc",
    .row_signs = CM_TEXTS("[0x"),
    .parse_row = parse_row,
    .openings = CM_TEXTS("signal", "Signal", "SIGSEGV", "SIGABRT", "*** ", "acktrace", "tack trace",
                         "tack frames", "Segmentation fault"),
    .is_observer = true,
    .read = read_glibc,
};
