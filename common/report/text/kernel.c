// A Linux kernel oops, panic or warning, from dmesg, a console or a system log.
#include "report/draft.h"
#include "report/text/lines.h"

// A log may hold several reports. The first oops or panic counts before any warning.
enum { BY_FRAME = 2, BY_TRACE, BY_WARNING, BY_OOPS };

static const char *const oops_titles[] = {"Unable to handle kernel",
                                          "BUG: unable to handle",
                                          "BUG: kernel NULL",
                                          "BUG: KASAN",
                                          "BUG: KFENCE",
                                          "BUG: KMSAN",
                                          "BUG: stack guard",
                                          "BUG: TASK stack guard",
                                          "kernel BUG at",
                                          "general protection fault",
                                          "Oops: ",
                                          "Internal error: ",
                                          "Unhandled fault: ",
                                          "Kernel panic - ",
                                          "divide error: 0",
                                          "invalid opcode: 0",
                                          "stack segment: 0",
                                          "double fault: 0",
                                          "Insufficient stack space",
                                          NULL};
static const char *const warning_titles[] = {"WARNING: CPU: ",
                                             "WARNING: at ",
                                             "INFO: task ",
                                             "NMI watchdog: ",
                                             "watchdog: BUG: ",
                                             "BUG: soft lockup",
                                             "BUG: scheduling while",
                                             "BUG: sleeping function",
                                             "BUG: spinlock",
                                             "rcu: INFO: ",
                                             "INFO: rcu_",
                                             "UBSAN: ",
                                             NULL};
static const char *const trace_titles[] = {"Call Trace:", "Call trace:", NULL};
static const char *const pc_labels[] = {"RIP: ", "EIP: ",  "EIP is at ", "IP: ",  "PC is at ",
                                        "pc : ", "epc : ", "epc   : ",   "NIP [", NULL};

typedef struct {
    cm_draft draft;
    cm_str pc; // The faulting frame as it was spelled: "name+0x1a/0x90".
    size_t pc_calls;
    bool has_pc, in_trace, follows_label;
    bool in_watchdog; // The trace so far is that of the detector of lockups.
    cm_str pid, command;
} reader;

static void reader_deinit(reader *from) { cm_draft_deinit(&from->draft); }

static bool is_name_character(char c) {
    return cm_is_letter(c) || cm_is_digit(c) || cm_is_one_of(c, "_.$");
}

// Finds "name+0x1a/0x90". Empty if there is none.
static cm_str find_symbol(cm_str line) {
    size_t start = cm_str_find(line, "+0x");
    cm_str rest = cm_str_skip(line, start + 1);
    uint64_t number;
    if (!cm_line_take_hex(&rest, &number) || !cm_str_eat(&rest, "/") ||
        !cm_line_take_hex(&rest, &number))
        return (cm_str){0};
    while (start && is_name_character(line.data[start - 1]))
        start--;
    return cm_str_skip(cm_str_head(line, line.size - rest.size), start);
}

// Also for a log whose lines are stamped unevenly: "<4>[   9.104][  T12] ".
static cm_str without_stamp(cm_str line) {
    for (;;) {
        cm_str rest = line;
        bool is_level = cm_str_eat(&rest, "<") && cm_line_take_digits(&rest).size;
        if (!is_level && (!cm_str_starts(line, "[") || cm_str_starts(line, "[<")))
            return line;
        size_t end = cm_str_find(line, is_level ? ">" : "]");
        if (end == line.size)
            return line;
        line = cm_str_trim_start(cm_str_skip(line, end + 1));
    }
}

// Takes what may stand before a frame's name: "[<ffffffff810a7c71>] ? ", "<IRQ>" or "(".
static void take_marks(cm_str *rest, cm_draft_frame *frame) {
    for (;; *rest = cm_str_trim_start(*rest)) {
        if (cm_str_eat(rest, "[<")) {
            frame->has_address = cm_line_take_hex(rest, &frame->address) && frame->address;
            cm_str_cut(rest, "]");
        } else if (cm_str_eat(rest, "?")) {
            frame->trust = CM_TRUST_SCAN;
        } else if (cm_str_starts(*rest, "<")) {
            cm_str_cut(rest, ">");
        } else if (!cm_str_eat(rest, "(")) {
            return;
        }
    }
}

// What may follow the name: "[module]", and from decode_stacktrace.sh "fs/a.c:12" or "[inline]".
static void parse_tail(cm_str rest, cm_draft_frame *frame) {
    for (cm_str word; (word = cm_str_next_word(&rest)).size;) {
        if (cm_str_is(word, "[inline]")) {
            frame->is_inline = true;
        } else if (cm_str_is(word, "(unreliable)")) {
            frame->trust = CM_TRUST_SCAN;
        } else if (cm_str_eat(&word, "[")) {
            frame->image = cm_str_cut(&word, "]");
        } else {
            cm_str_eat(&word, "(");
            cm_line_to_source(cm_str_cut(&word, ")"), &frame->name.file, &frame->name.line);
        }
    }
}

// `symbol` is the name with its offset and size, where the line has those.
static bool parse_frame(cm_str rest, cm_draft_frame *frame, cm_str *symbol) {
    *frame = (cm_draft_frame){0};
    take_marks(&rest, frame);
    *symbol = find_symbol(rest);
    if (symbol->size && symbol->data != rest.data)
        return false;
    cm_str word = symbol->size ? *symbol : cm_str_next_word(&rest), name = word;
    parse_tail(cm_str_skip(rest, symbol->size), frame);
    if (cm_str_starts(word, "0x") && !symbol->size) {
        frame->has_address = cm_str_to_hex(word, &frame->address);
        return frame->has_address && !rest.size;
    }
    frame->name.function = cm_str_cut(&name, "+");
    return frame->name.function.size &&
           (symbol->size || (frame->name.line && (frame->is_inline || cm_str_starts(rest, "("))));
}

static void read_pc(reader *from, cm_str line) {
    cm_crash *crash = from->draft.crash;
    cm_str rest = line, symbol;
    cm_str label = cm_str_next_word(&rest);
    crash->arch = cm_str_or(crash->arch, cm_str_of(cm_str_starts(label, "RIP")   ? "x86_64"
                                                   : cm_str_starts(label, "EIP") ? "x86"
                                                                                 : NULL));
    if (cm_str_starts(rest, "0033:") || cm_str_starts(rest, "0023:")) // User space.
        return;
    if (!cm_str_eat(&rest, "is at ") && !cm_str_eat(&rest, ": ") && rest.size > 4 &&
        rest.data[4] == ':')
        rest = cm_str_skip(rest, strlen("0010:"));
    cm_draft_frame frame;
    if (!parse_frame(without_stamp(rest), &frame, &symbol) || (from->has_pc && !from->in_trace) ||
        (symbol.size && cm_str_equal(symbol, from->pc)))
        return;
    frame.exact = true;
    if (from->in_watchdog)
        from->draft.frames.count = from->pc_calls = 0;
    from->in_watchdog = false;
    cm_draft_add_frame(&from->draft, frame);
    if (!from->in_trace && !frame.is_inline) {
        from->has_pc = true;
        from->pc = symbol;
        from->pc_calls = from->draft.frames.count;
    }
}

static void read_frame(reader *from, cm_str line) {
    cm_draft *draft = &from->draft;
    cm_draft_frame frame;
    cm_str symbol, caller = line, callee = cm_str_cut(&caller, " from ");
    if (caller.size && find_symbol(caller).size) { // 32-bit ARM: "callee from caller+0x8/0x20".
        frame = (cm_draft_frame){0};
        take_marks(&callee, &frame);
        frame.name.function = cm_str_head(
            callee, cm_line_find_any(callee, (const char *const[]){"+", ")", " ", NULL}));
        if (!draft->frames.count)
            cm_draft_add_frame(draft, frame);
        line = caller;
    }
    if (!parse_frame(line, &frame, &symbol) || (!frame.name.function.size && !from->in_trace))
        return;
    from->in_trace = true;
    from->in_watchdog |= cm_str_starts(frame.name.function, "watchdog_") &&
                         frame.trust != CM_TRUST_SCAN && !from->has_pc;
    // Some CPUs' traces hold the faulting frame again, under the code that printed them.
    if (symbol.size && frame.trust != CM_TRUST_SCAN && cm_str_equal(symbol, from->pc))
        draft->frames.count = from->pc_calls;
    else
        cm_draft_add_frame(draft, frame);
}

// "CPU: 0 PID: 158 Comm: sh Tainted: G  O  5.15.18 #1"
static void read_task(reader *from, cm_str line) {
    static const char *const endings[] = {" Kdump:", " Tainted:", " Not tainted", NULL};
    cm_str rest = {0};
    if (from->pid.size || !cm_line_after(line, "PID: ", &rest))
        cm_line_after(line, "Pid: ", &rest);
    from->pid = cm_str_or(from->pid, cm_line_take_digits(&rest));
    if (from->command.size || !cm_line_after(line, "omm: ", &rest))
        return;
    from->command = cm_str_head(rest, cm_line_find_any(rest, endings));
    rest = cm_str_skip(rest, from->command.size);
    for (cm_str word; (word = cm_str_next_word(&rest)).size;) {
        if (cm_is_digit(word.data[0]) && cm_str_holds(word, ".")) {
            from->draft.crash->origin.release = word;
            return;
        }
    }
}

static void read_title(cm_draft *draft, cm_str line) {
    cm_crash *crash = draft->crash;
    cm_str address;
    if (crash->reason.size)
        cm_draft_add_message(draft, line);
    crash->reason = cm_str_or(crash->reason, line);
    if (!crash->has_fault_address &&
        (cm_line_after(line, "address: ", &address) || cm_line_after(line, "address ", &address) ||
         cm_line_after(line, "dereference at ", &address) ||
         cm_line_after(line, "request at ", &address)))
        crash->has_fault_address = cm_line_take_hex(&address, &crash->fault_address);
    draft->overflowed_stack |=
        cm_str_holds(line, "stack guard") || cm_str_holds(line, "Insufficient stack");
}

// Returns false once the trace has ended.
static bool read_line(reader *from, cm_str line) {
    static const char *const endings[] = {
        "---[ end ",     "</TASK>", "Modules linked in", "Allocated by",
        "Kernel Offset", "RIP  [<", "RIP: 0033:",        NULL};
    bool is_title = cm_str_starts_any(line, oops_titles) || cm_str_starts_any(line, warning_titles);
    if (from->in_trace &&
        (is_title || cm_str_starts_any(line, endings) || cm_str_starts_any(line, trace_titles)))
        return false;
    if (from->draft.threads.count && CM_VEC_LAST(&from->draft.threads).thread.truncated)
        return false;
    if (is_title)
        read_title(&from->draft, line);
    else if (cm_str_starts_any(line, pc_labels))
        read_pc(from, line);
    else if (cm_str_holds(line, " Comm: ") || cm_str_holds(line, ", comm: "))
        read_task(from, line);
    else if (cm_str_starts(line, "x29: "))
        from->draft.crash->arch = cm_str_of("arm64");
    else if (cm_str_starts(line, "r10: "))
        from->draft.crash->arch = cm_str_of("arm");
    else if (cm_str_starts(line, "sp : ") || cm_str_starts(line, "RSP: "))
        from->draft.distinguishing_text = cm_str_or(from->draft.distinguishing_text, line);
    else if (!from->follows_label)
        read_frame(from, line);
    // Such as "Preemption disabled at:", whose place is no frame of the trace.
    from->follows_label = cm_str_ends(line, " at:") || cm_str_ends(line, "):");
    return true;
}

static int clue(cm_str line, size_t *column) {
    if (!cm_str_holds(line, " ") && !cm_str_holds(line, "+0x"))
        return 0;
    if ((*column = cm_line_find_any(line, oops_titles)) < line.size) {
        if (cm_str_holds(line, "traps: ") || cm_str_holds(line, " ip:")) // A program's fault.
            return 0;
        // The warning before this panic has the stack of the task that hangs.
        return cm_str_holds(line, "syncing: hung_task") ? BY_WARNING : BY_OOPS;
    }
    if ((*column = cm_line_find_any(line, warning_titles)) < line.size)
        return BY_WARNING;
    cm_str symbol = find_symbol(line);
    if ((*column = cm_line_find_any(line, trace_titles)) < line.size ||
        (symbol.size && (*column = cm_line_find_any(line, pc_labels)) < line.size))
        return BY_TRACE;
    if (!symbol.size)
        return 0;
    *column = cm_line_find_any(cm_str_head(line, (size_t)(symbol.data - line.data)),
                               (const char *const[]){"[<", "? ", NULL});
    return BY_FRAME;
}

static bool read_kernel(cm_report_reader *shared, cm_str bytes, cm_arena *arena, cm_crash *crash,
                        cm_error *err) {
    CM_SCOPED(reader) from = {.draft = cm_draft_start(shared, arena, crash, CM_DIALECT_KERNEL)};
    cm_lines lines = cm_lines_open(bytes, clue, arena);
    lines.rest = lines.rank >= BY_WARNING ? lines.from_clue : lines.rest;
    crash->os = cm_str_of("Linux");
    for (cm_str line; cm_lines_next(&lines, &line) && read_line(&from, without_stamp(line));)
        continue;
    cm_draft_name_thread(&from.draft, from.pid, from.command);
    // The titles are plain words, which other logs hold too.
    if (!from.draft.frames.count && !from.pid.size)
        return cm_fail(err, CM_MALFORMED,
                       "the kernel's report has no call trace; is it cut short?");
    return cm_draft_finish(&from.draft, err);
}

static bool probe(cm_str bytes) { return cm_lines_probe(bytes, clue); }

const cm_report_format cm_format_kernel = {probe, read_kernel};
