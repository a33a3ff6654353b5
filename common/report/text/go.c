// Go's panics and fatal errors. A frame is two lines: the call, then its source place.
#include "report/text/listing.h"

static const char *const causes[] = {"panic: ",         "fatal error: ",    "panic serving ",
                                     "SIGSEGV: segm",   "SIGABRT: abort",   "SIGBUS: bus",
                                     "SIGILL: illegal", "SIGFPE: floating", "SIGTRAP: trace",
                                     "SIGQUIT: quit",   "Exception 0xc",    NULL};

// "/w/main.go:6 +0x3". Only an absolute path may hold a space, as a log's prefix does too.
static bool parse_place(cm_str text, cm_location *name) {
    text = cm_str_head(text, cm_line_find_any(text, CM_TEXTS(" +0x", " fp=0x", " pc=0x")));
    return (!cm_str_holds(text, " ") || cm_str_starts(text, "/") || cm_str_find(text, ":/") == 1) &&
           cm_line_to_source(text, &name->file, &name->line);
}

static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_location *name = &row->frame.name;
    bool fits = cm_str_holds(text, " +0x") && parse_place(text, name);
    return fits && cm_str_ends(name->file, ".go") ? CM_ROW_SURE : CM_ROW_NONE;
}

// "main.(*Cart).Total(0x0?, {0x70?, 0x0?})". An inlined call has "(...)".
static void read_call(cm_listing *in) {
    cm_str function = cm_str_head(in->line, cm_str_find_last(in->line, "("));
    if (cm_str_is(function, "panic"))
        function = cm_str_of("runtime.gopanic");
    if (!cm_str_ends(in->line, ")") || !cm_str_holds(function, ".") || cm_str_holds(function, " "))
        return;
    in->row.frame =
        (cm_draft_frame){.name.function = function, .is_inline = cm_str_ends(in->line, "(...)")};
    cm_listing_add_row(in);
}

static void read_cause(cm_listing *in) {
    cm_crash *crash = in->draft.crash;
    cm_str line = cm_str_skip(in->line, cm_line_find_any(in->line, causes)), address;
    if (line.size && !crash->reason.size) {
        bool is_panic = cm_str_starts(line, "panic");
        crash->reason = cm_str_cut(&line, is_panic ? " " : ": ");
        crash->reason.size = is_panic ? strlen("panic") : crash->reason.size;
        in->draft.overflowed_stack = cm_str_is(line, "stack overflow");
        cm_draft_add_message(&in->draft, line);
    } else if (crash->reason.size) {
        if (cm_line_after(in->line, " addr=", &address))
            cm_listing_set_fault_address(in, address);
        cm_draft_add_message(&in->draft, in->line);
    }
}

static void read_go(cm_listing *in) {
    cm_draft *draft = &in->draft;
    bool has_crashed = false, is_in_stack = false;
    for (cm_str rest; cm_listing_next(in);) {
        cm_draft_frame *last = cm_draft_last_frame(draft);
        cm_location place;
        if (cm_line_after(in->line, "goroutine ", &rest) && cm_str_ends(rest, "]:")) {
            cm_str id = cm_line_take_digits(&rest);
            size_t index = cm_listing_add_thread(in, id, (cm_str){0});
            cm_listing_expect_row(in);
            // Goroutine 0 is the runtime's own stack. The first of the others is the one that ran.
            draft->crash->crashed = has_crashed ? draft->crash->crashed : index;
            has_crashed |= !cm_str_is(id, "0");
            is_in_stack = true;
        } else if (cm_str_is(in->line, "runtime stack:")) {
            cm_listing_add_thread(in, (cm_str){0}, cm_str_of("runtime stack"));
            is_in_stack = true;
        } else if (cm_str_starts(in->line, "created by ")) { // The stack is whole.
            draft->crash->dialect = CM_DIALECT_TRACER;
            is_in_stack = false;
        } else if (!draft->threads.count) {
            read_cause(in);
        } else if (!parse_place(in->line, &place)) {
            if (is_in_stack)
                read_call(in);
        } else if (last && in->unread_lines == 1 && last->name.function.size && !last->name.line) {
            last->name.file = place.file;
            last->name.line = place.line;
            cm_listing_skip(in);
        }
    }
    in->is_declined = !draft->frames.count;
}

const cm_text_format cm_text_go = {
    .name = "Go",
    .row_signs = CM_TEXTS(".go:"),
    .parse_row = parse_row,
    .openings = causes,
    .read = read_go,
};
