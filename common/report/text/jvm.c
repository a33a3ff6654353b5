// HotSpot's hs_err file, or the head of it that the JVM prints as it dies.
#include "report/text/listing.h"

#define TITLES "fatal error has been detected by the Java", "insufficient memory for the Java"

// "C  [libpress.so+0x1e7a4]  press_block+0x84", "j  org.example.Press.pack([B)I+0",
// "J 412 c2 org.example.Press.run()V (9 bytes) @ 0x7f10 […]" or "v  ~StubRoutines::call_stub".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    row->frame.exact = cm_str_eat(&text, "# ");
    cm_str kind = cm_str_next_word(&text);
    if (kind.size != 1 || !cm_is_one_of(kind.data[0], "CVjJvA"))
        return CM_ROW_NONE;
    if (cm_is_one_of(kind.data[0], "CV") && cm_str_eat(&text, "[")) {
        if (!cm_row_set_image_offset(cm_str_cut(&text, "]"), frame))
            return CM_ROW_NONE;
        cm_row_cut_source(&text, "()", frame);
        cm_row_set_function(cm_str_trim(text), frame);
        return CM_ROW_SURE;
    }
    if (kind.data[0] == 'v' && cm_str_eat(&text, "~")) {
        *frame = (cm_draft_frame){.name.function = cm_str_next_word(&text),
                                  .image = cm_str_of("libjvm")};
        return CM_ROW_MAYBE;
    }
    if (kind.data[0] == 'C')
        return cm_row_take_address(&text, frame) && !text.size ? CM_ROW_MAYBE : CM_ROW_NONE;
    cm_str name = cm_str_head(text, cm_str_find(text, "("));
    frame->name.function =
        cm_str_holds(name, " ") ? cm_str_skip(name, cm_str_find_last(name, " ") + 1) : name;
    return name.size < text.size && cm_str_holds(frame->name.function, ".") ? CM_ROW_MAYBE
                                                                            : CM_ROW_NONE;
}

static void read_jvm(cm_listing *in) {
    cm_draft *draft = &in->draft;
    bool is_in_stack = true, has_java = false;
    for (cm_str value; cm_listing_next(in);) {
        cm_str line = in->line;
        if (in->fit && is_in_stack) {
            has_java |= cm_lower(line.data[0]) == 'j';
            cm_listing_add_row(in);
        } else if (cm_str_starts(line, "Native frames: ") && !cm_str_holds(line, "<unavailable>")) {
            cm_draft_keep_frames(draft, 0); // The first is the "problematic frame" again.
            cm_listing_expect_row(in);
        } else if (cm_str_starts(line, "Java frames: ") && is_in_stack) {
            is_in_stack = !has_java; // The native walk may have stopped short of them.
            if (is_in_stack)
                cm_listing_add_gap(in);
            cm_listing_expect_row(in);
        } else if (cm_str_starts_any(line, CM_TEXTS("siginfo: ", "Registers:"))) {
            if (cm_line_after(line, "si_addr: ", &value) || cm_line_after(line, "address ", &value))
                cm_listing_set_fault_address(in, value);
            break;
        } else if (cm_str_eat(&line, "#") && cm_str_holds(line, ", pid=")) {
            draft->distinguishing_text = line;
            draft->crash->reason = cm_str_trim(cm_str_cut(&line, " ("));
        } else if (cm_str_holds_any(line,
                                    CM_TEXTS(") failed: ", "fatal error: ", "allocation ("))) {
            cm_draft_add_message(draft, cm_str_trim(line));
        }
    }
}

const cm_text_format cm_text_jvm = {
    .name = "the JVM",
    .row_signs = CM_TEXTS("C ", "V ", "j  ", "J "),
    .parse_row = parse_row,
    .openings = CM_TEXTS(TITLES),
    .titles = CM_TEXTS(TITLES),
    .read = read_jvm,
};
