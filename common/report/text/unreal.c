// Unreal Engine's call stacks, from its log or its crash dialog.
#include "report/text/listing.h"

#define TITLES                                                                                     \
    "Unhandled Exception: EXCEPTION_", "Unhandled Exception: SIG", "Unhandled Exception: 0x"

// "[Callstack] 0x7ffb Skiff.exe!FSail::Trim() [D:\Sail.cpp:25]". The dialog prints no address, and
// on Linux a frame with no name is "libc.so.6!UnknownFunction(0x4251f)".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    bool is_marked = cm_str_eat(&text, "[Callstack] ");
    cm_row_take_address(&text, frame);
    if (!cm_row_take_image(&text, "!", frame) && !cm_str_starts(text, "UnknownFunction"))
        return CM_ROW_NONE;
    is_marked |= cm_row_cut_source(&text, "[]", frame) || cm_str_ends(text, " []");
    if (cm_str_starts(text, "UnknownFunction"))
        return CM_ROW_SURE;
    text = cm_str_head(text, cm_str_find(text, " []"));
    if (!cm_str_holds(text, "(+0x"))
        frame->name.function = text;
    else // It is the nearest export.
        cm_row_set_function(cm_str_trim_end(text, ")"), frame);
    frame->name.function = cm_str_trim_end(frame->name.function, "(");
    if (cm_str_ends(frame->name.function, "()") && !cm_str_ends(frame->name.function, "operator()"))
        frame->name.function.size -= strlen("()"); // On Windows, every name has them.
    return is_marked ? CM_ROW_SURE : frame->has_address ? CM_ROW_MAYBE : CM_ROW_NONE;
}

static void read_unreal(cm_listing *in) {
    cm_draft *draft = &in->draft;
    for (cm_str value; cm_listing_next(in);) {
        cm_str line = in->line, word = cm_str_next_word(&line);
        cm_draft_frame *last = cm_draft_last_frame(draft);
        bool is_module =
            !line.size && cm_is_letter(word.data[0]) && !cm_str_holds_any(word, CM_TEXTS(":", "!"));
        if (in->fit) {
            cm_listing_add_row(in);
        } else if (is_module && (in->is_in_stack || draft->crash->reason.size)) {
            if (last && cm_str_is(last->image, "ntdll") && last > draft->frames.items &&
                cm_str_is(last[-1].image, "kernel32"))
                break;
            // The dialog's whole row for a frame without symbols. The log's rows have addresses.
            in->row = (cm_row){.frame.image = word};
            if (!last || !last->has_address)
                cm_listing_add_row(in);
        } else if (!last && cm_line_after(in->line, "Unhandled Exception: ", &value)) {
            draft->crash->reason =
                cm_str_or(draft->crash->reason, cm_str_trim_end(cm_str_next_word(&value), ":"));
            cm_draft_add_message(draft, value);
            if (cm_line_after(value, "address ", &value))
                cm_listing_set_fault_address(in, value);
        } else if (!last && cm_str_holds(in->line, " [File:") && !draft->message.size) {
            draft->crash->reason = cm_str_of("abort");
            cm_draft_add_message(draft, in->line);
        }
    }
}

const cm_text_format cm_text_unreal = {
    .name = "Unreal",
    .row_signs = CM_TEXTS("!", "[Callstack]"),
    .parse_row = parse_row,
    .openings = CM_TEXTS(TITLES, "=== Critical error", " [File:"),
    .titles = CM_TEXTS(TITLES),
    .read = read_unreal,
};
