// The failure signal handlers and failed checks of glog and Abseil.
#include "report/text/listing.h"

#define CHECK_TITLE "*** Check failure stack trace"

// "@ 0x55d0 draw()". Abseil puts the frame's size, or "(unknown)", before the name.
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    row->frame.exact = cm_str_eat(&text, "PC: ");
    if (!cm_str_is(cm_str_next_word(&text), "@"))
        return CM_ROW_NONE;
    if (!cm_row_take_address(&text, &row->frame) && !cm_str_eat(&text, "(nil) "))
        return CM_ROW_NONE;
    cm_str name = text = cm_str_trim(text), size = cm_str_next_word(&name);
    if (cm_str_is(size, "(unknown)") || cm_str_to_decimal(size, &(uint64_t){0}))
        text = name;
    if (!cm_str_is(text, "(unknown)"))
        cm_row_set_function_and_source(text, &row->frame);
    row->frame.is_return = !row->frame.exact;
    return CM_ROW_SURE;
}

// The rows name no image. What `abort` calls, and what lies right beside it, is the C library's.
static void find_c_library(cm_draft *draft) {
    enum { NEARBY = 64 * 1024 };
    cm_draft_frame *frames = draft->frames.items;
    size_t at = 0;
    while (at < draft->frames.count && !cm_str_is(frames[at].name.function, "abort"))
        at++;
    for (size_t i = 0; at < draft->frames.count && i < draft->frames.count; i++)
        if (frames[i].has_address &&
            (i < at || frames[i].address - frames[at].address + NEARBY < 2UL * NEARBY))
            frames[i].image = cm_str_of("libc");
}

static void read_glog(cm_listing *in) {
    cm_draft *draft = &in->draft;
    uint64_t pc = 0;
    size_t handler_rows = 0; // That are still to come.
    for (cm_str value; cm_listing_next(in);) {
        const cm_draft_frame *frame = &in->row.frame;
        bool is_handler = cm_str_holds(frame->name.function, "FailureSignalHandler");
        if (in->fit && frame->exact && !draft->frames.count) {
            if ((pc = frame->address)) // Some builds cannot tell it.
                cm_listing_add_row(in);
        } else if (in->fit &&
                   (is_handler || (pc && frame->address == pc && draft->frames.count < 6))) {
            cm_draft_keep_frames(draft, pc != 0); // The rows so far were the handler's.
            handler_rows = is_handler;            // The trampoline follows it.
            pc = is_handler ? pc : 0;
            cm_listing_expect_row(in);
        } else if (in->fit && handler_rows) {
            handler_rows--;
            cm_listing_expect_row(in);
        } else if (in->fit) {
            cm_listing_add_row(in);
        } else if (draft->frames.count > 1 && cm_str_holds(in->line, "*** ")) {
            break; // A failed check goes on to abort, and the handler prints the stack again.
        } else if (cm_line_after(in->line, "*** SIG", &value)) {
            draft->distinguishing_text = value;
            value = (cm_str){value.data - strlen("SIG"), value.size + strlen("SIG")};
            draft->crash->reason = cm_str_next_word(&value);
            if (cm_str_eat(&value, "(@")) {
                handler_rows = pc ? 0 : 2;
                if (!cm_str_is(draft->crash->reason, "SIGABRT"))
                    cm_listing_set_fault_address(in, value);
            }
            cm_listing_expect_row(in);
        } else if (cm_line_after(in->line, "] ", &value) && in->line.data[0] == 'F') {
            cm_draft_add_message(draft, value);
        } else if (cm_str_holds(in->line, CHECK_TITLE)) {
            draft->crash->reason = cm_str_of("SIGABRT");
            cm_listing_expect_row(in);
        }
    }
    find_c_library(draft);
}

// A failed check goes on to abort.
static bool continues(cm_str before, cm_str line) {
    return cm_str_holds(cm_line_head(before), "Check fail") &&
           cm_str_holds_any(line, CM_TEXTS("*** Aborted", "*** SIGABRT"));
}

const cm_text_format cm_text_glog = {
    .name = "glog, Abseil",
    .row_signs = CM_TEXTS("@ "),
    .parse_row = parse_row,
    .openings = CM_TEXTS("*** Aborted at ", " received at time=", "] Check failed: ", CHECK_TITLE),
    .continues = continues,
    .is_observer = true,
    .read = read_glog,
};
