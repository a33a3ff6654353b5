// An Android tombstone as text: the file, its copy in logcat, or the Play Console's excerpt.
#include "report/text/android.h"

#include "report/text/lines.h"

#define BANNER "*** *** *** *** *** *** *** ***"

enum { BY_FRAME = 2, BY_BANNER };

typedef struct {
    cm_draft draft;
    bool in_abort_message, saw_backtrace;
    cm_str last_listed;
} reader;

static void reader_deinit(reader *from) { cm_draft_deinit(&from->draft); }

// A library that is mapped straight from its APK is spelled "base.apk!libone.so".
static cm_str library_path(cm_arena *arena, cm_str path) {
    size_t mark = cm_str_find_last(path, "!");
    if (mark == path.size)
        return path;
    path = cm_arena_copy(arena, path);
    ((char *)path.data)[mark] = '/';
    return path;
}

void cm_android_add_frame(cm_draft *draft, uint64_t pc, cm_str path, cm_str function,
                          cm_str build_id) {
    cm_draft_frame frame = {.name.function = function, .exact = true};
    if (!path.size || cm_str_is(path, "<unknown>")) {
        frame.address = pc;
        frame.has_address = true;
    } else {
        frame.image = library_path(draft->arena, path);
        frame.image_id = build_id;
        frame.offset = pc;
        frame.has_offset = true;
    }
    cm_draft_add_frame(draft, frame);
}

void cm_android_add_cause(cm_draft *draft, cm_str cause) {
    cm_draft_add_message(draft, cause);
    draft->overflowed_stack |= cm_str_holds(cause, "stack overflow");
}

// Finds "#00 pc 0000000000001650". Returns its column, or `line.size`.
static size_t find_frame(cm_str line, uint64_t *pc, cm_str *rest) {
    uint64_t number;
    size_t column = cm_line_find_frame_number(line, &number, rest);
    return column < line.size && cm_str_is(cm_str_next_word(rest), "pc") &&
                   cm_line_take_hex(rest, pc)
               ? column
               : line.size;
}

// "/data/app/x/base.apk!libone.so (offset 0x8000) (draw(int)+12) (BuildId: 0a1b)"
static void read_frame(cm_draft *draft, uint64_t pc, cm_str rest) {
    cm_str build_id = {0}, function = {0}, ignored;
    rest = cm_str_trim(rest);
    cm_line_take_group(&rest, "(BuildId:", &build_id);
    cm_str path = cm_str_cut(&rest, " (");
    while (cm_str_starts(rest, "deleted)") || cm_str_starts(rest, "offset 0x"))
        cm_str_cut(&rest, " (");
    if (cm_str_ends(rest, ")")) {
        function = cm_str_head(rest, rest.size - 1);
        size_t plus = cm_str_find_last(function, "+");
        ignored = cm_str_skip(function, plus + 1);
        if (cm_line_take_hex(&ignored, &(uint64_t){0}) && !ignored.size)
            function.size = plus;
    }
    cm_android_add_frame(draft, pc, cm_str_trim(path), function, build_id);
}

// Before Android 10, only the memory map gives build ids.
static void read_listed_image(reader *from, cm_str line) {
    cm_str id = line, before = cm_str_cut(&id, " (BuildId: ");
    cm_str path = cm_str_skip(before, cm_str_find(before, "/"));
    if (!path.size || cm_str_holds(path, ".apk") || cm_str_equal(path, from->last_listed))
        return;
    from->last_listed = path;
    id = cm_str_head(id, cm_line_find_any(id, (const char *const[]){")", ".", NULL}));
    cm_draft_add_image(&from->draft, (cm_listed_image){.path = path, .id = id});
}

static cm_str unquoted(cm_str text) {
    cm_str_eat(&text, "'");
    return cm_str_head(text, text.size - cm_str_ends(text, "'"));
}

// "11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0"
static void read_signal(cm_crash *crash, cm_str rest) {
    cm_str address;
    if (!cm_line_take_digits(&rest).size || !cm_str_eat(&rest, " ("))
        return;
    crash->reason = cm_str_cut(&rest, ")");
    if (cm_line_after(rest, "fault addr ", &address))
        crash->has_fault_address = cm_line_take_hex(&address, &crash->fault_address);
}

// "pid: 12, tid: 14, name: worker  >>> com.example <<<"
static void read_thread_line(cm_draft *draft, cm_str rest) {
    cm_str id = cm_line_take_digits(&rest), name = {0};
    if (cm_line_after(rest, "name: ", &name))
        name = cm_str_trim(cm_str_cut(&name, ">>>"));
    if (cm_line_after(rest, ">>> ", &rest))
        cm_draft_add_tag(draft, "app", cm_str_cut(&rest, " <<<"));
    if (draft->threads.count == 1 && !draft->frames.count)
        draft->threads.count = 0;
    cm_draft_add_thread(draft, id, name);
}

static void read_field(reader *from, cm_str line) {
    cm_draft *draft = &from->draft;
    cm_str value;
    if (cm_line_after(line, "Abort message: '", &value)) {
        from->in_abort_message = !cm_str_ends(value, "'");
        cm_draft_add_message(draft, cm_str_head(value, value.size - !from->in_abort_message));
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
    }
}

static void read_line(reader *from, cm_str line) {
    cm_draft *draft = &from->draft;
    cm_str rest;
    uint64_t pc;
    if (cm_str_ends(line, "backtrace:")) {
        if (!from->saw_backtrace && draft->threads.count) { // What came before was only logged.
            draft->threads.items[0] = (cm_draft_thread){CM_VEC_LAST(&draft->threads).thread, 0};
            draft->threads.count = 1;
            draft->frames.count = 0;
        } else if (cm_draft_frame_count(draft)) {
            cm_draft_add_thread(draft, (cm_str){0}, (cm_str){0});
        }
        from->saw_backtrace = true;
        from->in_abort_message = false;
    } else if (from->in_abort_message) {
        from->in_abort_message = !cm_str_ends(line, "'");
        cm_draft_add_message(draft, cm_str_head(line, line.size - !from->in_abort_message));
    } else if (find_frame(line, &pc, &rest) < line.size) {
        read_frame(draft, pc, rest);
    } else if (cm_str_holds(line, "pid: ") && cm_line_after(line, " tid: ", &rest)) {
        read_thread_line(draft, rest);
    } else if (cm_str_holds(line, "allocated by thread") && cm_str_ends(line, ":")) {
        cm_draft_add_thread(draft, (cm_str){0}, cm_str_head(line, line.size - 1));
    } else if (cm_str_holds(line, " (BuildId: ")) {
        read_listed_image(from, line);
    } else if (!from->saw_backtrace) {
        read_field(from, line);
    }
}

static int clue(cm_str line, size_t *column) {
    uint64_t pc;
    cm_str rest;
    if ((*column = cm_str_find(line, BANNER)) < line.size)
        return BY_BANNER;
    return (*column = find_frame(line, &pc, &rest)) < line.size ? BY_FRAME : 0;
}

static bool read_android(cm_report_reader *shared, cm_str bytes, cm_arena *arena, cm_crash *crash,
                         cm_error *err) {
    CM_SCOPED(reader) from = {.draft = cm_draft_start(shared, arena, crash, CM_DIALECT_TOOL)};
    cm_lines lines = cm_lines_open(bytes, clue, arena);
    if (lines.rank == BY_BANNER)
        lines.rest = lines.from_clue;
    crash->os = cm_str_of("Android");
    for (cm_str line; !cm_draft_is_past_limit(&from.draft) && cm_lines_next(&lines, &line);) {
        if (from.draft.frames.count && cm_str_holds(line, BANNER))
            break;
        read_line(&from, line);
    }
    return cm_draft_finish(&from.draft, err);
}

static bool probe(cm_str bytes) { return cm_lines_probe(bytes, clue); }

const cm_report_format cm_format_android = {probe, read_android};
