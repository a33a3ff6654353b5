// lldb's backtraces: bt and bt all, alone or within a session.
#include "report/text/listing.h"

// "(" starts the arguments where "name=" follows. Types hold brackets too.
static cm_str without_arguments(cm_str function) {
    size_t equals = cm_str_find(function, "=");
    if (cm_str_holds(cm_str_head(function, equals), "operator") &&
        !cm_str_holds(cm_str_head(function, equals), "("))
        equals += 2 + cm_str_find(cm_str_skip(function, equals + 2), "=");
    if (equals >= function.size)
        return function;
    cm_str before = cm_str_head(function, equals);
    before.size -= cm_str_ends(before, "(null)") ? strlen("(null)") : 0;
    return cm_str_head(function, cm_str_find_last(before, "("));
}

// "frame #1: 0x1000 app`draw(row=3) at a.cc:12:5 [opt]", or "frame #2: 0x1000 dyld`start + 2360".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    cm_str_eat(&text, "* ");
    if (!cm_row_take_number(&text, "frame #", ":", row))
        return CM_ROW_NONE;
    cm_row_take_address(&text, frame);
    frame->image = cm_str_cut(&text, "`");
    while (cm_str_ends(text, "[opt]") || cm_str_ends(text, "[inlined]") ||
           cm_str_ends(text, "[artificial]")) {
        frame->is_inline |= cm_str_ends(text, "[inlined]");
        text = cm_str_trim(cm_str_head(text, cm_str_find_last(text, "[")));
    }
    frame->is_inline |=
        cm_line_after(text, " [inlined] ", &text); // Older versions name its holder first.
    cm_row_cut_source_after(&text, " at ", frame);
    cm_row_set_function(text, frame);
    frame->name.function = cm_str_starts(text, "___lldb_unnamed")
                               ? (cm_str){0}
                               : without_arguments(frame->name.function);
    if (cm_str_is(frame->name.function, "operator")) // lldb took its brackets for the arguments'.
        frame->name.function = cm_str_of("operator()");
    return CM_ROW_SURE;
}

static void read_stop_reason(cm_listing *in, cm_str text) {
    cm_str address;
    if (cm_line_after(text, "address=", &address) ||
        cm_line_after(text, "fault address: ", &address))
        cm_listing_set_fault_address(in, address);
    cm_str_eat(&text, "signal ");
    in->draft.crash->reason = cm_str_head(text, cm_line_find_any(text, CM_TEXTS(":", " (")));
}

// A session shows the thread that stopped several times, and its longest stack counts. In a core
// file every thread has stopped, and only the one with the star crashed.
static void read_lldb(cm_listing *in) {
    cm_draft *draft = &in->draft;
    size_t most_rows = 0;
    bool has_stopped = true;
    for (cm_str value, reason = {0}; cm_listing_next(in);) {
        if (in->fit) {
            cm_listing_add_row(in);
            if (has_stopped && cm_draft_frame_count(draft) > most_rows) {
                most_rows = cm_draft_frame_count(draft);
                draft->crash->crashed = draft->threads.count - 1;
            }
        } else if (cm_line_after(in->line, "thread #", &value)) {
            cm_str id = cm_line_take_digits(&value), name = {0};
            if (draft->threads.count == 1 && draft->frames.count == 1) // As lldb shows a stop.
                most_rows = draft->threads.count = draft->frames.count = 0;
            cm_line_after(value, "name = '", &name);
            cm_listing_add_thread(in, id, cm_str_cut(&name, "'"));
            has_stopped = cm_str_starts(in->line, "*") &&
                          (cm_line_after(value, "stop reason = ", &reason) || !reason.size);
            if (has_stopped)
                read_stop_reason(in, reason);
        }
    }
}

// A paste that starts at "bt" ends at the next.
static bool continues(cm_str before, cm_str line) {
    return cm_str_holds(line, "(lldb) bt") &&
           !(cm_str_ends(line, "bt") && cm_str_ends(cm_line_head(before), "(lldb) bt"));
}

const cm_text_format cm_text_lldb = {
    .name = "lldb",
    .row_signs = CM_TEXTS("frame #"),
    .parse_row = parse_row,
    .openings = CM_TEXTS("(lldb) target create", " launched: '", "(lldb) bt"),
    .continues = continues,
    .is_observer = true,
    .read = read_lldb,
};
