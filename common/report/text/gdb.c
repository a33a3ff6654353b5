// gdb's backtraces: bt, bt full and thread apply all bt, alone or within a session.
#include "report/text/listing.h"

// Signs that a thread is the one that crashed, weakest first.
enum { IS_FIRST = 1, WAS_SIGNALLED, WAS_SHOWN_ALONE, IS_CURRENT, IS_MARKED };

typedef struct {
    cm_listing *in;
    cm_draft *draft;
    cm_str current;          // gdb's number for the thread that stopped.
    cm_draft_frame alone[2]; // The top of a backtrace that came before those of all threads.
    int best_sign;
    bool has_titles, is_closed, awaits_place, saw_signal, follows_kde_mark;
    size_t row_count;
    bool is_partial; // As "bt 2" leaves it.
} reader;

static const char *const fatal[] = {"SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL",
                                    "SIGFPE",  "SIGTRAP", "SIGSYS", NULL};

// " (" starts the arguments where "name=", "..." or the line's end follows. Types hold " (" too.
static size_t find_arguments(cm_str text) {
    for (size_t at = 0; at + 1 < text.size; at++) {
        cm_str rest = cm_str_skip(text, at);
        if (!cm_str_eat(&rest, " ("))
            continue;
        size_t name = 0;
        while (name < rest.size && (cm_is_letter(rest.data[name]) || cm_is_digit(rest.data[name]) ||
                                    cm_is_one_of(rest.data[name], "_#@.$")))
            name++;
        rest = cm_str_skip(rest, name);
        bool is_empty = !name || text.data[at + 2] == '.';
        if (!rest.size || cm_str_starts(rest, "=") ||
            (is_empty && (cm_str_is(rest, ")") || cm_str_starts(rest, ", ") ||
                          cm_str_starts(rest, ") at ") || cm_str_starts(rest, ") from "))))
            return at;
    }
    return text.size;
}

// Reads "at FILE:LINE" or "from LIBRARY" from the end of a frame's line, or of a line it wraps to.
static bool parse_place(cm_str text, cm_draft_frame *frame) {
    cm_str place = text;
    if (!cm_str_starts(text, "at ") && !cm_str_starts(text, "from ")) {
        size_t at = cm_str_find_last(text, ") at "), from = cm_str_find_last(text, ") from ");
        place =
            cm_str_skip(text, (at < text.size && (from == text.size || at > from) ? at : from) + 2);
    }
    bool says_at = cm_str_eat(&place, "at ");
    if (says_at && cm_line_to_source(place, &frame->name.file, &frame->name.line))
        return true;
    // Some versions say "at" of a library too.
    if (!(says_at ? cm_str_holds(place, ".so") : cm_str_eat(&place, "from ")) ||
        cm_str_holds(place, "\""))
        return false;
    frame->image = place;
    return true;
}

// "#1  0x00005555 in draw (row=3) at a.cc:12".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    if (!cm_row_take_number(&text, "#", "", row))
        return CM_ROW_NONE;
    if (cm_str_is(text, "<signal handler called>") ||
        cm_str_is(text, "<function called from gdb>")) {
        frame->name.function = text;
        return CM_ROW_SURE;
    }
    if (cm_row_take_address(&text, frame) && !cm_str_eat(&text, "in "))
        return CM_ROW_NONE;
    cm_row_take_image(&text, "!", frame); // On Windows, before a name that a DLL exports.
    size_t arguments = find_arguments(text);
    frame->name.function = cm_str_head(text, arguments);
    parse_place(cm_str_skip(text, arguments), frame);
    if (arguments == text.size) // The line may have been wrapped before them.
        return frame->has_address ? CM_ROW_MAYBE : CM_ROW_NONE;
    return frame->has_address || frame->name.line ? CM_ROW_SURE : CM_ROW_MAYBE;
}

static bool is_same_call(const cm_draft_frame *a, const cm_draft_frame *b) {
    return a->address == b->address && cm_str_equal(a->name.function, b->name.function);
}

static void rank_as_crashed(reader *from, int sign) {
    if (sign > from->best_sign) {
        from->best_sign = sign;
        from->draft->crash->crashed = from->draft->threads.count - 1;
    }
}

static void look_for_signs(reader *from) {
    static const char *const endings[] = {"<signal handler called>", "abort", "__GI_abort"};
    const cm_draft_frame *last = cm_draft_last_frame(from->draft);
    for (size_t i = 0; i < CM_COUNT(endings); i++)
        if (cm_str_is(last->name.function, endings[i]))
            rank_as_crashed(from, WAS_SIGNALLED);
    if (cm_draft_frame_count(from->draft) == 2 && from->alone[1].name.function.size &&
        is_same_call(last - 1, &from->alone[0]) && is_same_call(last, &from->alone[1]))
        rank_as_crashed(from, WAS_SHOWN_ALONE);
}

static void forget_stacks(reader *from) {
    from->draft->threads.count = from->draft->frames.count = from->draft->crash->crashed = 0;
    from->has_titles = from->is_closed = from->is_partial = false;
    from->in->next_number = from->row_count = 0;
    from->best_sign = 0;
}

static void read_row(reader *from) {
    cm_listing *in = from->in;
    uint64_t number = in->row.number;
    const cm_draft_frame *frame = &in->row.frame;
    // gdb shows frame 0 when it loads a core file, and any frame that is selected.
    if (!from->has_titles && number < in->next_number &&
        (from->row_count == 1 || (from->is_partial && !number)))
        forget_stacks(from);
    from->is_closed |= number < in->next_number;
    if (from->is_closed)
        return;
    if (from->follows_kde_mark && !cm_draft_frame_count(from->draft))
        in->next_number = number; // It stands for the rows of its own handler.
    cm_draft_frame *callee = cm_draft_last_frame(from->draft);
    // Only a frame that holds an inlined call, or that was interrupted, is shown with no address.
    if (callee && !frame->has_address && number == in->next_number)
        callee->is_inline =
            !cm_str_starts(callee->name.function, "<") && !cm_str_starts(frame->name.function, "<");
    from->awaits_place = !frame->image.size && !frame->name.file.size;
    from->follows_kde_mark = false;
    from->row_count++;
    cm_listing_add_row(in);
    look_for_signs(from);
}

// "Thread 2 (Thread 0x7ffff7a4f6c0 (LWP 812) "worker"):", or "Thread 2 "worker" received signal".
static bool read_thread_line(reader *from, cm_str line) {
    cm_str rest = line, lwp = {0}, name = {0};
    cm_str number = cm_str_eat(&rest, "Thread ") ? cm_line_take_digits(&rest) : (cm_str){0};
    if (number.size && cm_str_holds(rest, " received signal "))
        from->current = number;
    if (!number.size || !cm_str_ends(rest, "):"))
        return false;
    if (!from->has_titles) {
        if (from->draft->frames.count >= CM_COUNT(from->alone))
            memcpy(from->alone, from->draft->frames.items, sizeof from->alone);
        forget_stacks(from);
    }
    if (cm_line_after(rest, "LWP ", &lwp))
        lwp = cm_line_take_digits(&lwp);
    if (cm_line_after(rest, "\"", &name))
        name = cm_str_head(name, cm_str_find_last(name, "\""));
    cm_listing_add_thread(from->in, cm_str_or(lwp, number), name);
    from->has_titles = true;
    from->is_closed = from->awaits_place = false;
    rank_as_crashed(from, cm_str_equal(number, from->current) ? IS_CURRENT
                          : cm_str_is(number, "1")            ? IS_FIRST
                                                              : 0);
    return true;
}

static void read_remark(reader *from, cm_str line) {
    static const char *const last_words[] = {
        "Assertion `", "terminate called ", "what():  ",     "free(): ",     "malloc(): ",
        "realloc(): ", "double free or ",   " detected ***", "panicked at ", NULL};
    cm_crash *crash = from->draft->crash;
    cm_str value;
    if (cm_line_after(line, " received signal ", &value) ||
        cm_line_after(line, "Program terminated with signal ", &value)) {
        // A handler that raises the signal again makes a second stop, which says less.
        if (from->saw_signal && from->draft->frames.count > 1 &&
            cm_str_starts_any(crash->reason, fatal))
            return;
        crash->reason = cm_str_cut(&value, ",");
        from->saw_signal = true;
        if (cm_str_holds(line, " received signal "))
            forget_stacks(from);
    } else if (cm_str_is(line, "[KCrash Handler]") && from->has_titles) {
        from->follows_kde_mark = true;
        rank_as_crashed(from, IS_MARKED);
    } else if (cm_str_holds(line, "(More stack frames follow")) {
        from->is_partial = !from->is_closed;
    } else if (cm_line_after(line, "[Current thread is ", &value)) {
        from->current = cm_line_take_digits(&value);
    } else if (from->draft->frames.count <= 1 && cm_str_holds_any(line, last_words)) {
        cm_draft_add_message(from->draft, line);
    } else if (cm_str_holds(line, "(LWP ") || cm_str_starts(line, "[New LWP ")) {
        from->draft->distinguishing_text = cm_str_or(from->draft->distinguishing_text, line);
    }
}

// gdb does not say so. A fault under more frames than we keep is runaway recursion, and so is one
// under a cycle that goes on past the end of the paste.
static bool ran_out_of_stack(const reader *from) {
    const cm_draft *draft = from->draft;
    size_t crashed = draft->crash->crashed, threads = draft->threads.count;
    if (!threads || cm_str_is(draft->crash->reason, "SIGABRT"))
        return false;
    size_t first = draft->threads.items[crashed].first_frame;
    size_t end =
        crashed + 1 < threads ? draft->threads.items[crashed + 1].first_frame : draft->frames.count;
    if (end - first > CM_MAX_FRAMES)
        return true;
    return from->is_partial && cm_str_is(draft->crash->reason, "SIGSEGV") &&
           cm_draft_ends_in_cycle(draft->frames.items + first, end - first);
}

static void read_gdb(cm_listing *in) {
    reader from = {.in = in, .draft = &in->draft};
    while (cm_listing_next(in)) {
        cm_draft_frame *last = cm_draft_last_frame(from.draft);
        cm_str line = in->line;
        while (cm_str_eat(&line, "(gdb) "))
            continue;
        if (in->fit)
            read_row(&from);
        else if (from.awaits_place && !from.is_closed && last && !cm_str_holds(line, " = ") &&
                 parse_place(line, last))
            from.awaits_place = false;
        else if (!read_thread_line(&from, line))
            read_remark(&from, line);
    }
    from.draft->overflowed_stack = ran_out_of_stack(&from);
}

// The same process stops again, after a harmless signal or when a handler raises it once more.
static bool continues(cm_str before, cm_str line) {
    return cm_str_holds(line, " signal ") && (!cm_str_holds_any(cm_line_head(before), fatal) ||
                                              cm_str_holds(cm_line_tail(before), "Continuing."));
}

const cm_text_format cm_text_gdb = {
    .name = "gdb",
    .row_signs = CM_TEXTS(CM_HASH_AND_DIGIT),
    .parse_row = parse_row,
    .openings = CM_TEXTS("GNU gdb ", "Starting program: ", "Core was generated by ",
                         "), signal: ", " received signal ", "Program terminated with signal "),
    .continues = continues,
    .is_observer = true,
    .read = read_gdb,
};
