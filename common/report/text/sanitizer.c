// The reports of ASan, HWASan, LSan, MSan, TSan and UBSan, from gcc's runtimes or clang's.
#include "report/text/listing.h"

#define UBSAN_MARK ": runtime error: "

enum { LOWEST_FIXED_BASE = 0x200000 };

// "(/opt/a+0x10c0)", or on macOS "(a:arm64+0x1000010c0)".
static bool take_module(cm_str *rest, cm_draft_frame *frame) {
    static const uint64_t apple_text_address = 0x100000000;
    cm_str before = *rest, inner;
    if (!cm_line_take_group(&before, "(", &inner))
        return false;
    if (cm_row_set_image_offset(inner, frame)) {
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

// The offsets of a program that is not position-independent are its addresses. Its base is unknown,
// so they must not reach a mapping. TSan prints no address to tell that by.
static bool may_be_absolute(const cm_draft_frame *frame) {
    return frame->has_address ? frame->address == frame->offset
                              : frame->name.function.size && frame->offset >= LOWEST_FIXED_BASE;
}

// "#1 0x55d0c0 in f(int) a.cc:3:1", "#1 0x55d0c0 (a+0x10c0) (BuildId: 0a1b)", or TSan's
// "#1 f a.cc:3 (a+0x10c0)".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    if (!cm_row_take_number(&text, "#", "", row))
        return CM_ROW_NONE;
    frame->exact = true; // The runtime has moved it into its call.
    cm_row_take_address(&text, frame);
    cm_line_take_group(&text, "(BuildId:", &frame->image_id);
    bool has_module = take_module(&text, frame), is_named = cm_str_eat(&text, "in ");
    if (frame->has_address ? text.size && !is_named : !has_module || cm_str_starts(text, "pc "))
        return CM_ROW_NONE;
    // gdb's rows start alike, and have their arguments after a space.
    if (!has_module &&
        (cm_str_holds_any(text, CM_TEXTS(") at ", ") from ")) || cm_str_ends(text, " ()")))
        return CM_ROW_NONE;
    cm_row_set_function_and_source(text, frame);
    if (may_be_absolute(frame))
        frame->image_id.size = 0;
    return frame->has_offset || frame->name.line ? CM_ROW_SURE : CM_ROW_MAYBE;
}

// "==12==ERROR: AddressSanitizer: …", or "a.c:3:1: runtime error: …". `what` follows the last
// colon.
static bool parse_heading(cm_str line, cm_str *what) {
    if (cm_line_after(line, UBSAN_MARK, what))
        return cm_line_to_source(cm_str_head(line, cm_str_find(line, UBSAN_MARK)), &(cm_str){0},
                                 &(uint32_t){0});
    if (!cm_line_after(line, "Sanitizer: ", what) && !cm_line_after(line, "libFuzzer: ", what))
        return false;
    cm_str before = cm_str_trim(cm_str_head(line, line.size - what->size));
    before.size = cm_str_find_last(before, " ");
    return cm_str_ends(before, "ERROR:") || cm_str_ends(before, "WARNING:");
}

static bool is_heading(cm_str line) { return parse_heading(line, &(cm_str){0}); }

static void read_heading(cm_listing *in, cm_str what) {
    cm_crash *crash = in->draft.crash;
    bool is_ubsan = cm_str_holds(in->line, UBSAN_MARK);
    size_t size =
        cm_line_find_any(what, CM_TEXTS(" on ", " (", ":", " in thread", " at pc", " after "));
    in->draft.distinguishing_text = in->line;
    cm_draft_add_message(&in->draft, is_ubsan ? in->line : what);
    crash->reason = is_ubsan                                       ? cm_str_of("undefined-behavior")
                    : cm_str_starts(what, "detected memory leaks") ? cm_str_of("memory-leak")
                                                                   : cm_str_head(what, size);
    cm_str_eat(&crash->reason, "attempting ");
    cm_str address;
    if (!is_ubsan &&
        (cm_line_after(what, " address ", &address) || cm_line_after(what, " on ", &address)))
        cm_listing_set_fault_address(in, address);
}

// Each stack becomes a thread, named by the line above it, such as "freed by thread T0 here:".
static void start_stack(cm_listing *in, cm_str title) {
    bool is_first = !in->draft.threads.count;
    title.size -= cm_str_ends(title, ":");
    if (is_first && cm_str_holds(title, " of "))
        cm_draft_add_message(&in->draft, title);
    cm_listing_add_thread(in, (cm_str){0}, is_first ? (cm_str){0} : title);
}

static int compare_stacks(const cm_draft *draft) {
    const cm_draft_thread *threads = draft->threads.items;
    const cm_draft_frame *a = draft->frames.items, *b = a + threads[1].first_frame, *middle = b;
    const cm_draft_frame *end =
        a + (draft->threads.count > 2 ? threads[2].first_frame : draft->frames.count);
    if (b == end || a == middle) // TSan could not restore one of them.
        return a == middle;
    int order = 0;
    for (; !order && a < middle && b < end; a++, b++) {
        order = cm_str_compare(a->name.function, b->name.function);
        order = order ? order : CM_COMPARE(a->name.line, b->name.line);
        order = order ? order : CM_COMPARE(a->offset, b->offset);
    }
    return order;
}

static void read_sanitizer(cm_listing *in) {
    cm_draft *draft = &in->draft;
    cm_crash *crash = draft->crash;
    for (cm_str title = {0}, what; cm_listing_next(in);) {
        if (in->fit) {
            if (!draft->threads.count || in->row.number < in->next_number)
                start_stack(in, title);
            cm_listing_add_row(in);
        } else if (draft->threads.count && cm_str_starts(in->line, "SUMMARY: ")) {
            break;
        } else if (!crash->reason.size && parse_heading(in->line, &what)) {
            read_heading(in, what);
        } else if (cm_line_after(in->line, "ABI: '", &what)) {
            crash->arch = cm_str_cut(&what, "'");
        } else if (cm_str_starts_any(in->line, CM_TEXTS("[failed to restore", "<empty stack>"))) {
            start_stack(in, title);
            in->next_number = UINT64_MAX;
        } else {
            title = crash->reason.size ? in->line : (cm_str){0};
        }
    }
    if (draft->threads.count < 2 ||
        !cm_str_holds(draft->distinguishing_text, "WARNING: ThreadSanitizer"))
        return;
    // TSan keeps its own list of calls, so a stack that another follows is whole, however short.
    crash->dialect = CM_DIALECT_TRACER;
    // Which access of a race came second is chance.
    if (cm_str_starts(crash->reason, "data race"))
        crash->crashed = compare_stacks(draft) > 0;
}

static const char *const headings[] = {"Sanitizer: ", "libFuzzer: ", UBSAN_MARK, NULL};

const cm_text_format cm_text_sanitizer = {
    .name = "sanitizers",
    .row_signs = CM_TEXTS(CM_HASH_AND_DIGIT),
    .parse_row = parse_row,
    .openings = headings,
    .titles = headings,
    .is_heading = is_heading,
    .repeats_address_of_inlines = true,
    .read = read_sanitizer,
};
