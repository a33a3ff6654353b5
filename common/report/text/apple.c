// Apple's text crash report (.crash), which PLCrashReporter and KSCrash write too.
#include "report/text/apple.h"

#include "report/text/lines.h"

typedef enum { IN_HEADER, IN_MESSAGE, IN_STACK, IN_IMAGES, IN_OTHER } section;

typedef struct {
    cm_draft draft;
    section section;
    cm_str crashed_id, named_id, name;
    cm_str exception_lines; // They are read last, so that other threads keep their places.
    bool has_crashed, has_threads;
} reader;

static void reader_deinit(reader *from) { cm_draft_deinit(&from->draft); }

// "0x100000000 + 4242", "Viewer + 4242", "main + 12 (main.m:3)" or "main (in Viewer) (main.m:3)".
static void parse_symbol(cm_str text, cm_draft_frame *frame) {
    cm_str inner, source = text;
    if (cm_line_take_group(&source, "(", &inner) &&
        (cm_str_ends(inner, ":-1") ||
         cm_line_to_source(inner, &frame->name.file, &frame->name.line)))
        text = source; // TestFlight writes line -1 where it has none.
    size_t plus = cm_str_find_last(text, " + ");
    uint64_t distance, base;
    cm_str after = cm_str_skip(text, plus + 3);
    bool has_distance = cm_str_starts(after, "0x") ? cm_str_to_hex(after, &distance)
                                                   : cm_str_to_decimal(after, &distance);
    text = has_distance ? cm_str_trim(cm_str_head(text, plus)) : text;
    cm_line_take_group(&text, "(in ", &inner);
    bool is_base = cm_str_starts(text, "0x") && cm_str_to_hex(text, &base);
    if (!is_base && !cm_str_equal(text, frame->image)) {
        frame->name.function = text;
    } else if (has_distance) {
        frame->offset = distance;
        frame->has_offset = true;
    }
}

bool cm_apple_parse_frame(cm_str line, cm_draft_frame *frame) {
    *frame = (cm_draft_frame){.has_address = true};
    if (!cm_line_take_digits(&line).size || !line.size || !cm_is_space(line.data[0]))
        return false;
    size_t at = cm_line_find_any(line, (const char *const[]){" 0x", "\t0x", NULL});
    cm_str rest = cm_str_skip(line, at + 1), inner;
    frame->image = cm_str_trim(cm_str_head(line, at));
    if (!frame->image.size || !cm_line_take_hex(&rest, &frame->address) ||
        (rest.size && !cm_is_space(rest.data[0])))
        return false;
    cm_str_eat(&frame->image, "+ ");
    rest = cm_str_trim(rest);
    if ((frame->is_inline = cm_str_ends(rest, "[inlined]")))
        rest = cm_str_trim(cm_str_head(rest, cm_str_find_last(rest, "[")));
    if (cm_str_starts(rest, "0x") && cm_line_take_group(&rest, "(", &inner))
        parse_symbol(inner, frame);
    parse_symbol(rest, frame);
    if (cm_str_is(frame->image, "???"))
        frame->image.size = 0;
    return true;
}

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
        cm_str_holds(detail, "stack size exceeded") || cm_str_holds(detail, "stack guard region") ||
        cm_str_holds(detail, "->  STACK GUARD") || cm_str_holds(detail, "-> STACK GUARD");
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
    size_t index = cm_draft_add_thread(
        &from->draft, id, cm_str_equal(id, from->named_id) ? from->name : cm_str_trim(line));
    if (!from->has_crashed && (is_crashed || cm_str_equal(id, from->crashed_id))) {
        from->draft.crash->crashed = index;
        from->has_crashed = true;
    }
    from->section = IN_STACK;
    from->has_threads = true;
    return true;
}

static void read_field(reader *from, cm_str value) {
    cm_draft *draft = &from->draft;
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
    } else if (cm_str_is(key, "Exception Type")) {
        crash->reason = value;
    } else if (cm_str_is(key, "Crashed Thread") || cm_str_is(key, "Triggered by Thread")) {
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

static void read_line(reader *from, const cm_lines *lines, cm_str line) {
    static const char *const exception_titles[] = {"Last Exception Backtrace",
                                                   "Application Specific Backtrace", NULL};
    static const char *const other_titles[] = {"Application Specific Signatures", "Kernel Triage",
                                               "Error Formulating", "Backtrace not available",
                                               NULL};
    cm_draft_frame frame;
    if (read_thread_line(from, line))
        return;
    if (cm_str_starts(line, "Binary Images")) {
        from->section = IN_IMAGES;
    } else if (cm_str_starts_any(line, exception_titles)) {
        from->exception_lines = cm_str_or(from->exception_lines, lines->rest);
        from->section = IN_OTHER;
    } else if (cm_str_starts(line, "Application Specific Information")) {
        from->section = IN_MESSAGE;
    } else if (from->section == IN_IMAGES) {
        read_image(&from->draft, line);
    } else if (from->section != IN_OTHER && cm_apple_parse_frame(line, &frame)) {
        if (from->section == IN_STACK || !from->has_threads)
            cm_draft_add_frame(&from->draft, frame);
    } else if (from->section == IN_MESSAGE && !cm_str_starts_any(line, other_titles) &&
               !cm_str_starts(line, "Triggered by Thread")) {
        cm_draft_add_message(&from->draft, line);
    } else if (from->section == IN_HEADER && cm_str_holds(line, "*** Terminating app")) {
        cm_draft_add_message(&from->draft,
                             cm_str_skip(line, cm_str_find(line, "*** Terminating app")));
    } else if (from->section != IN_STACK && !from->has_threads) {
        from->section = from->section == IN_MESSAGE ? IN_HEADER : from->section;
        read_field(from, line);
    }
}

// It is a stack like a thread's or, before symbolication, "(0x1848a70ec 0x1848a706c …)".
static void read_exception(cm_draft *draft, cm_lines lines) {
    bool is_started = false;
    for (cm_str line; cm_lines_next(&lines, &line);) {
        cm_draft_frame frame = {.has_address = true};
        bool is_list = cm_str_eat(&line, "(") || cm_str_starts(line, "0x");
        if (!is_list && !cm_apple_parse_frame(line, &frame))
            return;
        if (!is_started)
            draft->crash->crashed = cm_apple_add_exception_thread(draft);
        is_started = frame.is_return = true;
        if (!is_list)
            cm_draft_add_frame(draft, frame);
        for (; is_list && cm_line_take_hex(&line, &frame.address); line = cm_str_trim_start(line))
            cm_draft_add_frame(draft, frame);
    }
}

static int clue(cm_str line, size_t *column) {
    cm_str rest;
    if ((*column = cm_str_find(line, "Exception Type: ")) < line.size)
        return cm_str_holds(line, " EXC_") || cm_str_holds(line, " SIG") ? 4 : 0;
    if ((*column = cm_str_find(line, "Thread ")) < line.size) {
        rest = cm_str_skip(line, *column + strlen("Thread "));
        if (cm_line_take_digits(&rest).size && cm_str_starts(rest, " Crashed:"))
            return 3;
    }
    if ((*column = cm_str_find(line, "Last Exception Backtrace:")) < line.size)
        return 2;
    cm_draft_frame frame;
    *column = 0;
    return cm_str_holds(line, " + ") && cm_apple_parse_frame(line, &frame);
}

static bool read_apple(cm_report_reader *shared, cm_str bytes, cm_arena *arena, cm_crash *crash,
                       cm_error *err) {
    CM_SCOPED(reader) from = {.draft = cm_draft_start(shared, arena, crash, CM_DIALECT_TOOL)};
    cm_lines lines = cm_lines_open(bytes, clue, arena);
    for (cm_str line; !cm_draft_is_past_limit(&from.draft) && cm_lines_next(&lines, &line) &&
                      !cm_str_is(line, "Full Report");) {
        if (from.has_threads && cm_str_starts(line, "Exception Type:")) // The next report's.
            break;
        read_line(&from, &lines, line);
    }
    // Where the report was cut before the crashed thread, no other may be blamed.
    if (!from.has_crashed && from.crashed_id.size && from.has_threads)
        crash->crashed = cm_draft_add_thread(&from.draft, from.crashed_id, (cm_str){0});
    lines.rest = from.exception_lines;
    read_exception(&from.draft, lines);
    return cm_draft_finish(&from.draft, err);
}

static bool probe(cm_str bytes) { return cm_lines_probe(bytes, clue); }

const cm_report_format cm_format_apple = {probe, read_apple};
