// The reports of ASan, HWASan, LSan, MSan, TSan and UBSan, from gcc's runtimes or clang's.
#include "report/draft.h"
#include "report/text/lines.h"

#define UBSAN_MARK ": runtime error: "

// A log may hold several reports. One that ended the program counts before those it went on from.
enum { BY_FRAME = 2, BY_UBSAN, BY_LEAK, BY_WARNING, BY_ERROR };
enum { LOWEST_FIXED_BASE = 0x200000 };

// "(/opt/a+0x10c0)", or on macOS "(a:arm64+0x1000010c0)".
static bool take_module(cm_str *rest, cm_draft_frame *frame) {
    static const uint64_t apple_text_address = 0x100000000;
    cm_str before = *rest, inner;
    if (!cm_line_take_group(&before, "(", &inner))
        return false;
    size_t plus = cm_str_find_last(inner, "+0x");
    if (cm_str_to_hex(cm_str_skip(inner, plus + 1), &frame->offset)) {
        frame->has_offset = true;
        frame->image = cm_str_head(inner, plus);
        size_t colon = cm_str_find_last(frame->image, ":");
        if (cm_arch_parse(cm_str_skip(frame->image, colon + 1)) != CM_ARCH_UNKNOWN) {
            frame->image.size = colon;
            frame->offset %= apple_text_address;
        }
    } else if (cm_str_starts(inner, "/")) {
        frame->image = inner;
    } else if (!cm_str_is(inner, "<unknown module>") && !cm_str_is(inner, "??")) {
        return false;
    }
    *rest = before;
    return true;
}

// Both a function and a path may hold spaces. An absolute path shows where it starts.
static void split_function_and_file(cm_str text, cm_location *name) {
    size_t space = cm_str_find(text, " /");
    for (size_t i = 0; space == text.size && i + 3 < text.size; i++)
        if (text.data[i] == ' ' && text.data[i + 2] == ':' && text.data[i + 3] == '\\')
            space = i;
    if (space == text.size)
        space = cm_str_find_last(text, " ");
    cm_str last = cm_str_skip(text, space + 1);
    name->function = cm_str_head(text, space);
    if (cm_line_to_source(last, &name->file, &name->line) || cm_str_is(last, "<null>"))
        name->file.size =
            cm_str_is(name->file, "<null>") || cm_str_is(name->file, "??") ? 0 : name->file.size;
    else if (cm_str_holds(last, ".") && !cm_is_one_of(last.data[last.size - 1], ")]>"))
        name->file = last;
    else
        name->function = text;
}

// The offsets of a program that is not position-independent are its addresses. Its base is unknown,
// so they must not reach a mapping. TSan prints no address to tell that by.
static bool may_be_absolute(const cm_draft_frame *frame) {
    return frame->has_address ? frame->address == frame->offset
                              : frame->name.function.size && frame->offset >= LOWEST_FIXED_BASE;
}

// What follows "#1": "0x55d0c0 in f(int) a.cc:3:1", "0x55d0c0 (a+0x10c0) (BuildId: 0a1b)", or
// TSan's "f a.cc:3 (a+0x10c0)".
static bool parse_frame(cm_str rest, cm_draft_frame *frame) {
    *frame = (cm_draft_frame){.exact = true}; // The runtime has moved it into its call.
    frame->has_address = cm_str_starts(rest, "0x") && cm_line_take_hex(&rest, &frame->address);
    rest = cm_str_trim(rest);
    cm_line_take_group(&rest, "(BuildId:", &frame->image_id);
    bool has_module = take_module(&rest, frame), is_named = cm_str_eat(&rest, "in ");
    if (!frame->has_address && (!has_module || cm_str_starts(rest, "pc ")))
        return false;
    if (!has_module && rest.size &&
        (!is_named || cm_str_holds(rest, ") at ") || cm_str_holds(rest, ") from ") ||
         cm_str_ends(rest, " ()")))
        return false;
    if (is_named || !frame->has_address)
        split_function_and_file(rest, &frame->name);
    cm_str *function = &frame->name.function;
    size_t plus = cm_str_find_last(*function, "+0x");
    if (cm_str_to_hex(cm_str_skip(*function, plus + 1), &(uint64_t){0}))
        function->size = plus;
    if (may_be_absolute(frame))
        frame->image_id.size = 0;
    return true;
}

// "==12==ERROR: AddressSanitizer: …". `what` is the text after the tool's name.
static int parse_header(cm_str line, size_t *column, cm_str *what) {
    static const char *const levels[] = {"ERROR: ", "WARNING: ", NULL};
    if (cm_line_after(line, UBSAN_MARK, what)) {
        cm_str source = cm_str_head(line, cm_str_find(line, UBSAN_MARK)), file;
        size_t space = cm_str_find_last(source, " ");
        *column = space < source.size ? space + 1 : 0;
        return cm_line_to_source(source, &file, &(uint32_t){0}) ? BY_UBSAN : 0;
    }
    if (!cm_line_after(line, "Sanitizer: ", what) && !cm_line_after(line, "libFuzzer: ", what))
        return 0;
    cm_str before = cm_str_trim(cm_str_head(line, line.size - what->size));
    before.size = cm_str_find_last(before, " ") + 1;
    size_t level = 0;
    while (levels[level] && !cm_str_ends(cm_str_head(line, before.size), levels[level]))
        level++;
    if (!levels[level])
        return 0;
    *column = before.size - strlen(levels[level]);
    before = cm_str_trim(cm_str_head(line, *column));
    if (cm_str_ends(before, "=="))
        *column = cm_str_find_last(cm_str_head(before, before.size - 2), "==");
    return cm_str_starts(*what, "detected memory leaks") ? BY_LEAK : level ? BY_WARNING : BY_ERROR;
}

// gdb's frames start alike, and have their arguments after a space.
static bool is_own_frame(const cm_draft_frame *frame, cm_str text) {
    return frame->has_offset || (frame->name.line && !cm_str_holds(text, "="));
}

static int clue(cm_str line, size_t *column) {
    cm_str rest;
    uint64_t number;
    cm_draft_frame frame;
    int rank = parse_header(line, column, &rest);
    if (rank || (*column = cm_line_find_frame_number(line, &number, &rest)) == line.size)
        return rank;
    return parse_frame(rest, &frame) && is_own_frame(&frame, rest) ? BY_FRAME : 0;
}

static void read_header(cm_draft *draft, cm_str line, int rank, cm_str what) {
    static const char *const endings[] = {" on ",   " (",      ":", " in thread",
                                          " at pc", " after ", NULL};
    cm_crash *crash = draft->crash;
    cm_str address;
    draft->distinguishing_text = line;
    cm_draft_add_message(draft, rank == BY_UBSAN ? line : what);
    crash->reason = rank == BY_UBSAN  ? cm_str_of("undefined-behavior")
                    : rank == BY_LEAK ? cm_str_of("memory-leak")
                                      : cm_str_head(what, cm_line_find_any(what, endings));
    cm_str_eat(&crash->reason, "attempting ");
    if (rank != BY_UBSAN &&
        (cm_line_after(what, " address ", &address) || cm_line_after(what, " on ", &address)) &&
        cm_str_starts(address, "0x"))
        crash->has_fault_address = cm_line_take_hex(&address, &crash->fault_address);
}

// Each stack becomes a thread, named by the line above it, such as "freed by thread T0 here:".
static void start_stack(cm_draft *draft, cm_str title) {
    bool is_first = !draft->threads.count;
    title.size -= cm_str_ends(title, ":");
    if (is_first && cm_str_holds(title, " of "))
        cm_draft_add_message(draft, title);
    cm_draft_add_thread(draft, (cm_str){0}, is_first ? (cm_str){0} : title);
}

static bool read_sanitizer(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                           cm_error *err) {
    CM_SCOPED(cm_draft) draft = cm_draft_start(reader, arena, crash, CM_DIALECT_TOOL);
    cm_lines lines = cm_lines_open(bytes, clue, arena);
    lines.rest = lines.rank > BY_FRAME ? lines.from_clue : lines.rest;
    cm_str line, rest, title = {0};
    uint64_t number, last_number = 0;
    while (!cm_draft_is_past_limit(&draft) && cm_lines_next(&lines, &line)) {
        cm_draft_frame frame;
        int rank = parse_header(line, &(size_t){0}, &rest);
        if ((rank && crash->reason.size) ||
            (draft.threads.count && cm_str_starts(line, "SUMMARY: ")))
            break;
        if (rank) {
            read_header(&draft, line, rank, rest);
        } else if (cm_line_find_frame_number(line, &number, &rest) < line.size &&
                   parse_frame(rest, &frame)) {
            if (!draft.threads.count || number <= last_number)
                start_stack(&draft, title);
            else if (number > last_number + 1)
                cm_draft_add_gap(&draft);
            last_number = number;
            cm_draft_add_frame_or_holder(&draft, frame);
        } else if (cm_str_eat(&line, "ABI: '")) {
            crash->arch = cm_str_cut(&line, "'");
        } else if (cm_str_starts(line, "[failed to restore") || cm_str_is(line, "<empty stack>")) {
            start_stack(&draft, title);
            last_number = UINT64_MAX;
        } else {
            title = lines.rank > BY_FRAME ? line : (cm_str){0};
        }
    }
    // TSan keeps its own list of calls, so a stack that another follows is whole, however short.
    if (draft.threads.count > 1 &&
        cm_str_holds(draft.distinguishing_text, "WARNING: ThreadSanitizer"))
        crash->dialect = CM_DIALECT_TRACER;
    return cm_draft_finish(&draft, err);
}

static bool probe(cm_str bytes) { return cm_lines_probe(bytes, clue); }

const cm_report_format cm_format_sanitizer = {probe, read_sanitizer};
