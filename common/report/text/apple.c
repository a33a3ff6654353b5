// Apple's text crash report (.crash). PLCrashReporter, KSCrash and Sentry write it too, and
// Crashlytics puts headings of its own above the same rows.
#include "report/text/apple.h"

#include "report/text/crashlytics.h"

#define CRASHED "Crashed:"
#define FATAL_EXCEPTION "Fatal Exception: "
#define TERMINATING "*** Terminating app"

typedef enum { IN_HEADER, IN_MESSAGE, IN_STACK, IN_IMAGES, IN_OTHER } section;

typedef struct {
    cm_listing *in;
    section section;
    cm_str crashed_id, named_id, name;
    cm_str exception_lines; // They are read last, so that other threads keep their places.
    bool has_crashed, has_threads, is_crashlytics;
} reader;

size_t cm_apple_add_exception_thread(cm_draft *draft) {
    return cm_draft_add_thread(draft, cm_str_of("exception"),
                               cm_str_of("Last Exception Backtrace"));
}

void cm_apple_read_detail(cm_draft *draft, cm_str detail) {
    cm_str address;
    if (!draft->crash->has_fault_address && cm_line_after(detail, " at ", &address) &&
        cm_str_starts(address, "0x"))
        draft->crash->has_fault_address = cm_line_take_hex(&address, &draft->crash->fault_address);
    draft->overflowed_stack |=
        cm_str_holds_any(detail, CM_TEXTS("stack size exceeded", "stack guard region",
                                          "->  STACK GUARD", "-> STACK GUARD"));
}

// "0x8000 - 0x4cfff +Viewer armv7 <99e112d2…> /var/Viewer.app/Viewer"
static void read_image(cm_draft *draft, cm_str line) {
    cm_listed_image image = {.has_base = true};
    uint64_t last;
    if (!cm_str_starts(line, "0x") || !cm_line_take_hex(&line, &image.base) || !image.base ||
        !cm_str_is(cm_str_next_word(&line), "-") || !cm_line_take_hex(&line, &last) ||
        last < image.base)
        return;
    image.size = last - image.base + 1;
    cm_str name = cm_str_cut(&line, "<");
    image.id = cm_str_cut(&line, ">");
    if (!line.size && cm_str_holds(name, " /"))
        line = cm_str_skip(name, cm_str_find(name, " /"));
    name = cm_str_next_word(&name);
    cm_str_eat(&name, "+");
    image.path = cm_str_or(cm_str_trim(line), name);
    cm_draft_add_image(draft, image);
}

// "Thread 0 name: main", "Thread 1:", or "Thread 0 Crashed:: Dispatch queue: main".
static bool read_thread_line(reader *from, cm_str line) {
    if (!cm_str_eat(&line, "Thread "))
        return false;
    cm_str id = cm_line_take_digits(&line);
    if (!id.size)
        return false;
    from->section = IN_OTHER;
    if (cm_str_eat(&line, " name:")) {
        from->named_id = id;
        from->name = cm_str_trim(line);
        return true;
    }
    bool is_crashed = cm_str_eat(&line, " Crashed");
    if (!cm_str_eat(&line, ":") && !cm_str_eat(&line, " Highlighted:") &&
        (line.size || !is_crashed))
        return true;
    cm_str_eat(&line, ":");
    size_t index = cm_listing_add_thread(
        from->in, id, cm_str_equal(id, from->named_id) ? from->name : cm_str_trim(line));
    if (!from->has_crashed && (is_crashed || cm_str_equal(id, from->crashed_id))) {
        from->in->draft.crash->crashed = index;
        from->has_crashed = true;
    }
    from->section = IN_STACK;
    from->has_threads = true;
    return true;
}

static void read_field(reader *from, cm_str value) {
    cm_draft *draft = &from->in->draft;
    cm_crash *crash = draft->crash;
    cm_str key = cm_str_cut(&value, ":");
    value = cm_str_trim(value);
    if (cm_str_is(key, "Incident Identifier") && value.size >= 32) {
        crash->origin.id = value;
    } else if (cm_str_is(key, "Version") && !cm_str_starts(value, "???")) {
        crash->origin.release = value;
    } else if (cm_str_is(key, "Code Type")) {
        crash->arch = cm_str_next_word(&value);
    } else if (cm_str_is(key, "OS Version")) {
        crash->os = value;
    } else if (cm_str_is(key, "Date/Time")) {
        cm_draft_set_time(draft, value);
    } else if (cm_str_is_nocase(key, "Exception Type")) {
        crash->reason = value;
    } else if (cm_str_is_nocase(key, "Crashed Thread") ||
               cm_str_is_nocase(key, "Triggered by Thread")) {
        from->crashed_id = cm_line_take_digits(&value);
    } else if (cm_str_is(key, "Identifier") || cm_str_is(key, "Hardware Model")) {
        cm_draft_add_tag(draft, cm_str_is(key, "Identifier") ? "app" : "device", value);
    } else if (cm_str_starts(key, "Termination ") && !cm_str_ends(key, "Signal") &&
               !cm_str_holds(value, "SIGNAL")) {
        cm_draft_add_message(draft, value);
    } else if (value.size &&
               (cm_str_is(key, "Library not loaded") || cm_str_is(key, "Symbol not found"))) {
        cm_draft_add_message(draft,
                             (cm_str){key.data, (size_t)(value.data + value.size - key.data)});
    } else if (cm_str_is(key, "Process")) {
        draft->distinguishing_text = value;
    } else if (cm_str_starts(key, "--")) { // An arrow at the region of memory that was hit.
        cm_apple_read_detail(draft, key);
    } else if (cm_str_starts(key, "Exception ")) {
        cm_apple_read_detail(draft, value);
        if (cm_str_is(key, "Exception Reason") || cm_str_is(key, "Exception Message"))
            cm_draft_add_message(draft, value);
    }
}

// "Fatal Exception: NSRangeException", or "#1. Crashed: com.example.sync". After an exception, the
// crashed thread is only Crashlytics' own.
static void read_crashlytics_heading(reader *from, cm_str line) {
    cm_crash *crash = from->in->draft.crash;
    cm_str name = {0};
    bool is_exception = cm_line_after(line, FATAL_EXCEPTION, &crash->reason);
    cm_line_after(line, CRASHED, &name);
    size_t index = cm_listing_add_thread(from->in, (cm_str){0}, name);
    crash->crashed = from->has_crashed ? crash->crashed : index;
    from->has_crashed = from->is_crashlytics = true;
    from->section = is_exception ? IN_MESSAGE : IN_HEADER;
}

// symbolicatecrash may put a number before a name's first bracket: "View::draw+ 2555275 (int)".
static cm_str without_inner_offset(cm_arena *arena, cm_str name) {
    size_t bracket = cm_str_find(name, " (");
    cm_str head = cm_str_head(name, bracket), tail = cm_str_skip(name, bracket + 1);
    if (!tail.size || !cm_row_cut_offset(&head, &(uint64_t){0}))
        return name;
    char *joined = cm_arena_take(arena, name.size);
    memcpy(mempcpy(joined, head.data, head.size), tail.data, tail.size);
    return (cm_str){joined, head.size + tail.size};
}

static void add_row(reader *from) {
    cm_listing *in = from->in;
    cm_draft_frame *frame = &in->row.frame;
    frame->name.function = without_inner_offset(in->draft.arena, frame->name.function);
    // Crashlytics prints an offset in place of the address.
    if ((from->is_crashlytics || frame->image_id.size) && frame->image.size &&
        frame->address <= UINT32_MAX) {
        frame->offset = frame->address;
        frame->has_offset = true;
        frame->has_address = false;
    }
    cm_listing_add_row(in);
}

static void read_line(reader *from, cm_str line) {
    cm_listing *in = from->in;
    cm_draft *draft = &in->draft;
    bool ends_message = cm_str_starts_any(
        line, CM_TEXTS("Application Specific Signatures", "Kernel Triage", "Error Formulating",
                       "Backtrace not available", "Triggered by Thread"));
    if (read_thread_line(from, line))
        return;
    if (cm_str_starts(line, "Binary Images")) {
        from->section = IN_IMAGES;
    } else if (cm_str_starts_any(
                   line, CM_TEXTS("Last Exception Backtrace", "Application Specific Backtrace"))) {
        from->exception_lines = cm_str_or(from->exception_lines, in->rest);
        from->section = IN_OTHER;
    } else if (cm_str_starts(line, "Application Specific Information")) {
        from->section = IN_MESSAGE;
    } else if (from->section == IN_IMAGES) {
        read_image(draft, line);
    } else if (in->fit) {
        if (from->section == IN_STACK || (from->section != IN_OTHER && !from->has_threads))
            add_row(from);
    } else if (!from->has_threads && cm_str_holds_any(line, CM_TEXTS(CRASHED, FATAL_EXCEPTION))) {
        read_crashlytics_heading(from, line);
    } else if (from->section == IN_MESSAGE && !ends_message && !cm_draft_frame_count(draft)) {
        cm_draft_add_message(draft, line);
    } else if (from->section == IN_HEADER && cm_str_holds(line, TERMINATING)) {
        cm_draft_add_message(draft, cm_str_skip(line, cm_str_find(line, TERMINATING)));
    } else if (from->section != IN_STACK && !from->has_threads) {
        from->section = from->section == IN_MESSAGE ? IN_HEADER : from->section;
        from->is_crashlytics |= cm_str_starts(line, CM_CRASHLYTICS_OPENING);
        if (from->is_crashlytics)
            cm_crashlytics_read_field(in);
        else
            read_field(from, line);
    }
}

// It is a stack like a thread's or, before symbolication, "(0x1848a70ec 0x1848a706c …)".
static void read_exception(reader *from) {
    cm_listing *in = from->in;
    in->rest = from->exception_lines;
    in->next_number = 0;
    for (bool is_started = false; cm_listing_next(in);) {
        cm_str list = in->line;
        cm_draft_frame frame = {.has_address = true, .is_return = true};
        bool is_list = cm_str_eat(&list, "(") || cm_str_starts(list, "0x");
        if (in->fit ? in->row.number < in->next_number
                    : cm_str_starts_any(list, CM_TEXTS("Thread ", "Binary Images")))
            return;
        if (!is_started && (is_list || in->fit))
            in->draft.crash->crashed = cm_apple_add_exception_thread(&in->draft);
        is_started |= is_list || in->fit;
        in->row.frame.is_return = true;
        if (in->fit)
            add_row(from);
        for (; is_list && cm_line_take_hex(&list, &frame.address); list = cm_str_trim_start(list))
            cm_draft_add_frame(&in->draft, frame);
    }
}

static void read_apple(cm_listing *in) {
    reader from = {.in = in};
    while (cm_listing_next(in) && !cm_str_is(in->line, "Full Report"))
        read_line(&from, in->line);
    // Where the report was cut before the crashed thread, no other may be blamed.
    if (!from.has_crashed && from.crashed_id.size && from.has_threads)
        in->draft.crash->crashed = cm_listing_add_thread(in, from.crashed_id, (cm_str){0});
    read_exception(&from);
    cm_apple_check_frames(&in->draft);
}

static bool is_heading(cm_str line) {
    if (cm_str_holds(line, "Process: "))
        return cm_str_ends(line, "]") && !cm_str_holds(line, "Parent Process");
    return !cm_str_holds_any(line, CM_TEXTS("Exception Type: ", "Exception type: ")) ||
           cm_str_holds_any(line, CM_TEXTS(" EXC_", " SIG", "(SIG"));
}

// The crashed thread opens a report only where the header is missing.
static bool continues(cm_str before, cm_str line) {
    return cm_str_holds(line, CRASHED) && !cm_str_holds(cm_line_head(before), CRASHED);
}

const cm_text_format cm_text_apple = {
    .name = "Apple, Crashlytics",
    .row_signs = CM_TEXTS("0x"),
    .parse_row = cm_apple_parse_row,
    .openings =
        CM_TEXTS("Incident Identifier: ", "Process: ", "OS Version: ", "Exception Type: ",
                 "Exception type: ", TERMINATING, CRASHED, FATAL_EXCEPTION, CM_CRASHLYTICS_OPENING),
    .titles = CM_TEXTS("Exception Type: ", "Last Exception Backtrace:"),
    .is_heading = is_heading,
    .continues = continues,
    .repeats_address_of_inlines = true,
    .read = read_apple,
};
