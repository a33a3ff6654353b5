// Android's stacks as text: a tombstone, an ANR trace or ART's dump of an abort, and what logcat,
// ndk-stack, the Play Console and Crashlytics make of them.
#include "report/text/android.h"

#include "base/clock.h"
#include "report/text/crashlytics.h"

#define BANNER "*** *** *** *** *** *** *** ***"
#define ART_ABORT "Runtime aborting..."
#define TRACE "----- pid "
#define NDK_STACK "*** Crash dump: ***"
#define CRASHED "Crashed: "
#define SIGNAL_CODE "), code "

enum { LONGEST_HEADER = 4096, SECONDS_OF_ONE_ANR = 60 };

typedef struct {
    cm_listing *in;
    cm_str last_listed, title;
    bool in_abort_message, saw_backtrace, has_crashed;
    bool is_abort, is_trace, is_ndk_stack, lists_threads, has_source_lines;
} reader;

static const char *const openings[] = {
    BANNER, ART_ABORT, TRACE, NDK_STACK, CRASHED, SIGNAL_CODE, CM_CRASHLYTICS_OPENING, NULL};

static bool is_heading(cm_str line) {
    return !cm_str_holds(line, SIGNAL_CODE) ||
           (cm_str_holds(line, " (SIG") && !cm_str_holds(line, "Fatal signal"));
}

// "----- pid 12 at 2026-12-01 09:30:00 -----". After the app that hung, a trace lists the system's.
static bool is_of_same_anr(cm_str first, cm_str line) {
    int64_t start, now;
    return cm_line_after(first, TRACE, &first) && cm_line_after(line, TRACE, &line) &&
           !cm_str_equal(cm_str_cut(&first, " at "), cm_str_cut(&line, " at ")) &&
           cm_clock_parse(cm_str_cut(&first, " --"), &start) &&
           cm_clock_parse(cm_str_cut(&line, " --"), &now) &&
           llabs(now - start) < SECONDS_OF_ONE_ANR;
}

// What a process logs as it dies, and its tombstone, are one report.
static bool continues(cm_str before, cm_str line) {
    cm_str first = cm_line_head(before);
    if (cm_str_holds(line, BANNER)) // No text is searched twice: the next banner ends the report.
        return !cm_str_holds_any(before, CM_TEXTS(BANNER, "backtrace:", TRACE, NDK_STACK, CRASHED));
    if (cm_str_holds(line, SIGNAL_CODE)) {
        cm_str header = cm_str_skip(before, before.size - CM_MIN(before.size, LONGEST_HEADER));
        header = cm_str_skip(header, cm_str_find_last(header, BANNER));
        return header.size && !cm_str_holds(header, "backtrace:");
    }
    if (cm_str_holds(line, CRASHED) && cm_str_holds(first, CM_CRASHLYTICS_OPENING))
        return true;
    return !cm_str_holds_any(first, openings) || is_of_same_anr(first, line);
}

static cm_dead_process dead_process(cm_str text) {
    cm_str header = cm_str_head(cm_str_skip(text, cm_str_find(text, BANNER)), LONGEST_HEADER);
    cm_str pid = {0};
    cm_line_after(header, "pid: ", &pid);
    return (cm_dead_process){cm_line_take_digits(&pid), cm_str_holds(header, "(SIGABRT)")};
}

// Before Android 10, only the memory map gives build ids.
static void read_listed_image(reader *from, cm_str line) {
    cm_str id = line, before = cm_str_cut(&id, " (BuildId: ");
    cm_str path = cm_str_skip(before, cm_str_find(before, "/"));
    if (!path.size || cm_str_holds(path, ".apk") || cm_str_equal(path, from->last_listed))
        return;
    from->last_listed = path;
    id = cm_str_head(id, cm_line_find_any(id, CM_TEXTS(")", ".")));
    cm_draft_add_image(&from->in->draft, (cm_listed_image){.path = path, .id = id});
}

static cm_str unquoted(cm_str text) {
    cm_str_eat(&text, "'");
    return cm_str_head(text, text.size - cm_str_ends(text, "'"));
}

// "11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0"
static void read_signal(cm_crash *crash, cm_str rest) {
    if (!cm_line_take_digits(&rest).size || !cm_str_eat(&rest, " ("))
        return;
    crash->reason = cm_str_cut(&rest, ")");
    if (cm_line_after(rest, "fault addr ", &rest))
        crash->has_fault_address = cm_line_take_hex(&rest, &crash->fault_address);
}

static void read_abort_message(reader *from, cm_str line) {
    bool is_last = cm_str_ends(line, "'");
    from->in_abort_message = !is_last && !from->is_ndk_stack; // That keeps only the first line.
    cm_draft_add_message(&from->in->draft, cm_str_head(line, line.size - is_last));
}

static void read_field(reader *from, cm_str line) {
    cm_draft *draft = &from->in->draft;
    cm_str value;
    from->is_ndk_stack |= cm_str_holds(line, NDK_STACK);
    from->lists_threads |= cm_str_holds(line, "DALVIK THREADS");
    if (cm_line_after(line, "Abort message: '", &value)) {
        read_abort_message(from, value);
    } else if (cm_str_holds(line, ART_ABORT)) {
        from->is_abort = true;
        from->has_crashed = false;
        draft->crash->reason = cm_str_of("SIGABRT");
    } else if (cm_line_after(line, TRACE, &value)) {
        from->is_trace = true;
        draft->distinguishing_text = value;
        cm_str_cut(&value, " at ");
        cm_draft_set_time(draft, cm_str_cut(&value, " --"));
    } else if (cm_line_after(line, "Cmd line: ", &value)) {
        cm_draft_add_tag(draft, "app", value);
    } else if (cm_line_after(line, "Build fingerprint: ", &value)) {
        cm_draft_add_tag(draft, "fingerprint", unquoted(value));
    } else if (cm_line_after(line, "ABI: ", &value)) {
        draft->crash->arch = unquoted(value);
    } else if (cm_line_after(line, "Timestamp: ", &value) ||
               cm_line_after(line, "Crash time: ", &value)) {
        cm_draft_set_time(draft, unquoted(value));
    } else if (cm_line_after(line, "App version: ", &value)) {
        draft->crash->origin.release = unquoted(value);
    } else if (cm_line_after(line, "Cause: ", &value)) {
        cm_android_add_cause(draft, value);
    } else if (cm_line_after(line, "signal ", &value)) {
        read_signal(draft->crash, value);
    } else {
        cm_crashlytics_read_field(from->in);
    }
}

// Two headings may stand above one stack.
static void start_thread(reader *from, cm_str id, cm_str name, bool is_crashed) {
    cm_draft *draft = &from->in->draft;
    if (draft->threads.count && !cm_draft_frame_count(draft)) {
        cm_str last = CM_VEC_LAST(&draft->threads).thread.name;
        draft->threads.count -= !last.size || cm_str_equal(last, name);
    }
    size_t index = cm_listing_add_thread(from->in, id, name);
    draft->crash->crashed = is_crashed ? index : draft->crash->crashed;
    from->has_crashed |= is_crashed;
}

// "pid: 12, tid: 14, name: worker  >>> com.example <<<"
static void read_tombstone_thread(reader *from, cm_str rest) {
    cm_str id = cm_line_take_digits(&rest), name = {0};
    if (cm_line_after(rest, "name: ", &name))
        name = cm_str_trim(cm_str_cut(&name, ">>>"));
    if (cm_line_after(rest, ">>> ", &rest))
        cm_draft_add_tag(&from->in->draft, "app", cm_str_cut(&rest, " <<<"));
    start_thread(from, id, name, !from->saw_backtrace);
}

// "\"main\" prio=5 tid=1 Native", or Crashlytics' "main (native):tid=1 systid=12".
static bool read_runtime_thread(reader *from, cm_str line) {
    cm_str name = line, id = {0};
    if (cm_str_holds_any(line, CM_TEXTS("\" prio=", "\" daemon ", "\" tid=", "\" sysTid="))) {
        cm_str_cut(&name, "\"");
        name = cm_str_cut(&name, "\" ");
    } else if (cm_str_holds(line, "):tid=")) {
        name.size = cm_str_find_last(line, " (");
    } else {
        return false;
    }
    cm_line_after(line, "id=", &id);
    start_thread(from, cm_line_take_digits(&id), name,
                 cm_str_is(name, "main") && !from->is_abort && !from->has_crashed);
    return true;
}

static void start_backtrace(reader *from) {
    cm_draft *draft = &from->in->draft;
    if (!from->saw_backtrace) { // What came before was only logged.
        cm_thread named =
            from->has_crashed ? draft->threads.items[draft->crash->crashed].thread : (cm_thread){0};
        draft->threads.count = draft->frames.count = 0;
        start_thread(from, named.id, named.name, true);
    } else if (cm_draft_frame_count(draft)) {
        start_thread(from, (cm_str){0}, (cm_str){0}, false);
    }
    from->saw_backtrace = true;
    from->in_abort_message = false;
}

static void add_row(reader *from) {
    cm_listing *in = from->in;
    // The Play Console may give every row the number 0.
    if (in->row.number + 1 == in->next_number && in->unread_lines == 1)
        in->row.has_number = false;
    if (from->has_source_lines && in->unread_lines > 1 && in->row.number == in->next_number)
        cm_listing_add_gap(in);
    from->has_source_lines = in->row.frame.has_offset && !cm_str_holds(in->line, " pc ");
    from->in_abort_message = false;
    cm_android_name_library(in->draft.arena, &in->row.frame);
    cm_listing_add_row(in);
    if (from->is_abort && !from->has_crashed &&
        cm_str_holds_any(in->line, CM_TEXTS("art::Runtime::Abort", "3art7Runtime5Abort"))) {
        in->draft.crash->crashed = in->draft.threads.count - 1;
        from->has_crashed = true;
    }
}

// "at com.example.Feed.load(Feed.java:12)" follows a thread's native rows.
static void add_java_row(cm_listing *in, cm_str text) {
    in->row = (cm_row){.frame.exact = true};
    cm_row_cut_source(&text, "()", &in->row.frame);
    in->row.frame.name.function = cm_str_trim(cm_str_cut(&text, "("));
    cm_listing_add_row(in);
}

// Under a row, ndk-stack prints a function and its place, for each inlined call and its holder.
static bool read_source_line(reader *from) {
    cm_listing *in = from->in;
    cm_draft_frame *last = cm_draft_last_frame(&in->draft);
    cm_location name = {.function = from->title};
    size_t lines = in->unread_lines;
    if (!last || lines < 2 || !cm_line_to_source(in->line, &name.file, &name.line))
        return false;
    cm_listing_expect_row(in);
    if (cm_str_is(name.function, "??"))
        return true;
    cm_draft_frame frame = *last;
    in->draft.frames.count -= !frame.name.file.size; // The row has only the holder's name.
    if (lines > 2)
        cm_listing_add_gap(in);
    frame.name = name;
    cm_draft_add_frame_or_holder(&in->draft, frame);
    return true;
}

static void read_line(reader *from, cm_str line) {
    cm_listing *in = from->in;
    cm_str rest = line;
    if (in->fit && !(from->in_abort_message && cm_str_holds(line, "native: "))) {
        add_row(from);
    } else if (cm_str_ends(line, "backtrace:")) {
        start_backtrace(from);
    } else if (from->in_abort_message) {
        read_abort_message(from, line);
    } else if ((from->has_source_lines && read_source_line(from)) ||
               read_runtime_thread(from, line)) {
        return;
    } else if (!from->saw_backtrace && in->draft.threads.count && cm_str_eat(&rest, "at ") &&
               cm_str_ends(line, ")")) {
        add_java_row(in, rest);
    } else if (cm_str_is(line, "Unknown") && cm_str_ends(from->title, "backtrace:")) {
        // The Play Console's word for a first frame that lies in no mapping.
        in->row = (cm_row){.frame.trust = CM_TRUST_CONTEXT, .has_number = true};
        cm_listing_add_row(in);
    } else if (cm_str_starts_any(line,
                                 CM_TEXTS("- locked", "- waiting", "- sleeping", "WARNING: "))) {
        cm_listing_skip(in);
    } else if (cm_str_holds(line, "pid: ") && cm_line_after(line, " tid: ", &rest)) {
        read_tombstone_thread(from, rest);
    } else if (cm_str_holds(line, "allocated by thread") && cm_str_ends(line, ":")) {
        start_thread(from, (cm_str){0}, cm_str_head(line, line.size - 1), false);
    } else if (cm_str_holds(line, " (BuildId: ")) {
        read_listed_image(from, line);
    } else if (!from->saw_backtrace) {
        if (cm_str_holds_any(line, CM_TEXTS(CRASHED, "Aborting thread:")))
            start_thread(from, (cm_str){0}, (cm_str){0}, true);
        read_field(from, line);
    }
}

static void read_android(cm_listing *in) {
    reader from = {.in = in};
    in->draft.crash->os = cm_str_of("Android");
    for (; cm_listing_next(in); from.title = in->line) {
        if (in->draft.frames.count && !from.is_abort && cm_str_holds(in->line, TRACE))
            break;
        read_line(&from, in->line);
    }
    if (from.is_trace && !in->draft.crash->reason.size) // Android writes one when an app hangs.
        in->draft.crash->kind = CM_KIND_HANG;
    // Where a list was cut before the thread at fault, no other may be blamed.
    if (from.lists_threads && !from.has_crashed)
        start_thread(&from, (cm_str){0}, (cm_str){0}, true);
}

const cm_text_format cm_text_android = {
    .name = "Android",
    .row_signs = CM_TEXTS(CM_HASH_AND_DIGIT),
    .parse_row = cm_android_parse_row,
    .openings = openings,
    .titles = CM_TEXTS(BANNER),
    .is_heading = is_heading,
    .continues = continues,
    .dead_process = dead_process,
    .repeats_address_of_inlines = true,
    .read = read_android,
};
