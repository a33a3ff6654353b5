// A Linux kernel oops, panic or warning, from dmesg, a console or a system log.
#include "report/text/kernel_row.h"
#include "report/text/listing.h"

#define PANIC "Kernel panic - "
// Each of these ends its task, which may hold locks.
#define FAULTS                                                                                     \
    "Unable to handle kernel", "BUG: unable to handle", "BUG: Unable to handle",                   \
        "BUG: kernel NULL", "BUG: Kernel NULL", "stack guard page", "kernel BUG at",               \
        "general protection fault", "Oops: ", "Oops [#", "Oops[#",                                 \
        "Internal error: ", "Unhandled fault: ", "divide error: 0", "invalid opcode: 0",           \
        "stack segment: 0", "double fault: 0", "Insufficient stack space", "VERIFY(", "VERIFY0",   \
        "VERIFY3", "PANIC at ", "PANIC: ", ") ASSERTION( ", ") LBUG"
#define HANGS                                                                                      \
    "INFO: task ", "BUG: soft lockup", "hard LOCKUP", "INFO: rcu_", "BUG: workqueue lockup"

static const char *const titles[] = {PANIC,
                                     FAULTS,
                                     HANGS,
                                     "BUG: ",
                                     "WARNING: CPU: ",
                                     "WARNING: at ",
                                     ", CPU#",
                                     "UBSAN: ",
                                     "locking dependency detected",
                                     "recursive locking detected",
                                     "lock order detected",
                                     "inversion dependency detected",
                                     "inconsistent lock state",
                                     "suspicious RCU usage",
                                     "bad unlock balance",
                                     "held lock freed",
                                     NULL};

enum { ECHO_SECONDS = 2, MOST_LINES_BETWEEN_TITLES = 32 };

typedef struct {
    cm_listing *in;
    cm_draft *draft;
    cm_str pc;       // The faulting frame as it was spelled: "name+0x1a/0x90".
    size_t pc_calls; // With those that were inlined there.
    bool has_pc, has_rows, is_own_trace;
    bool in_detector; // The trace so far is that of the interrupt that found a CPU stuck.
    size_t lines_since_title;
    cm_str pid, command;
} reader;

static bool is_heading(cm_str line) { // "traps: " reports a program's fault.
    return !cm_str_holds_any(line, CM_TEXTS("traps: ", " ip:", "---[ end ", "DEBUG: "));
}

// The seconds since boot in a line's stamp, or 0.
static double uptime_of(cm_str line) {
    for (uint64_t whole, part; line.size;) {
        cm_str_cut(&line, "[");
        line = cm_str_trim_start(line);
        if (!cm_str_to_decimal(cm_line_take_digits(&line), &whole) || !cm_str_eat(&line, "."))
            continue;
        cm_str digits = cm_line_take_digits(&line);
        if (cm_str_starts(line, "]") && cm_str_to_decimal(digits, &part))
            return (double)whole + (double)part / (digits.size > 3 ? 1e6 : 1e3);
    }
    return 0;
}

static bool continues(cm_str before, cm_str line) {
    cm_str first = cm_str_trim(cm_line_head(before)), tail = cm_line_tail(before);
    double seconds = uptime_of(line) - uptime_of(first);
    bool has_panicked = cm_str_holds(first, PANIC);
    bool has_faulted = !has_panicked && cm_str_holds_any(first, CM_TEXTS(FAULTS));
    if (seconds < 0 || cm_str_equal(first, line)) // Another boot.
        return false;
    if ((has_panicked || has_faulted) && seconds > 0 && seconds < (double)ECHO_SECONDS)
        return true;
    if (cm_str_holds(line, PANIC))
        return has_faulted ||
               (!has_panicked &&
                cm_str_holds_any(line, CM_TEXTS("panic_on_warn", "hung_task", "softlockup",
                                                "LOCKUP", "RCU Stall")));
    if (cm_str_holds_any(line, CM_TEXTS(HANGS)))
        return has_faulted || cm_str_holds_any(first, CM_TEXTS(HANGS));
    if (cm_str_holds(line, "Oops: ")) // Older kernels name the faulting frame before this line.
        return cm_str_holds(first, "BUG: unable") && cm_str_holds(tail, "IP: ");
    // A task or a kernel that dies warns as it goes.
    return !cm_str_holds_any(line, CM_TEXTS(FAULTS)) &&
           cm_str_holds_any(tail, CM_TEXTS("] exited with ", "---[ end " PANIC));
}

static void read_pc(reader *from, cm_draft_frame frame, cm_str symbol) {
    if (from->has_pc)
        return;
    cm_draft_add_frame(from->draft, frame);
    from->has_pc = !frame.is_inline;
    from->pc = symbol;
    from->pc_calls = from->draft->frames.count;
}

// Where no line names the faulting frame, a title or 32-bit ARM's first row may.
static void read_first_row(reader *from, cm_str line) {
    cm_str symbol = cm_kernel_find_symbol(from->draft->crash->reason), callee = line;
    cm_row row = {0};
    if (from->in->row.frame.trust == CM_TRUST_SCAN && cm_kernel_parse_row(symbol, &row)) {
        read_pc(from, row.frame, symbol);
    } else if (cm_str_holds(line, " from ")) {
        cm_line_after(cm_str_head(line, cm_str_find(line, " from ")), "(", &callee);
        row.frame.name.function =
            cm_str_head(callee, cm_line_find_any(callee, CM_TEXTS("+", ")", " ")));
        cm_draft_add_frame(from->draft, row.frame);
    }
}

static void read_row(reader *from, cm_str line) {
    static const char *const detectors[] = {
        "watchdog_timer_fn", "watchdog_overflow",   "watchdog_hardlockup", "nmi_cpu_backtrace",
        "rcu_dump_cpu",      "rcu_sched_clock_irq", "rcu_check_callbacks", NULL};
    static const char *const entries[] = {"asm_sysvec_",
                                          "apic_timer_interrupt",
                                          "end_repeat_nmi",
                                          "el1h_64_irq",
                                          "el1_irq",
                                          "__irq_svc",
                                          "decrementer_common",
                                          "ext_int_handler",
                                          "ret_from_exception",
                                          "handle_exception",
                                          "do_irq",
                                          "handle_vint",
                                          NULL};
    cm_listing *in = from->in;
    const cm_draft_frame *frame = &in->row.frame;
    cm_str symbol = cm_kernel_find_symbol(line), name = frame->name.function;
    bool is_guess = frame->trust == CM_TRUST_SCAN;
    bool is_entry = cm_str_starts_any(name, entries) && !cm_str_ends(name, "irq_handler");
    if (from->in_detector && (frame->exact || is_entry)) { // The stuck code follows.
        cm_draft_keep_frames(from->draft, from->pc_calls = 0);
        from->in_detector = from->has_rows = false;
        cm_listing_expect_row(in);
        if (is_entry)
            return;
    }
    if (frame->exact && !from->has_rows) {
        read_pc(from, *frame, symbol);
        in->unread_lines = 0;
        return;
    }
    if (!from->draft->frames.count)
        read_first_row(from, line);
    from->has_rows = true;
    from->in_detector |= cm_str_starts_any(name, detectors) && !is_guess && !from->has_pc;
    // Some CPUs' traces hold the faulting frame again, under the code that printed them.
    if (symbol.size && !is_guess && cm_str_equal(symbol, from->pc)) {
        cm_draft_keep_frames(from->draft, from->pc_calls);
        cm_listing_expect_row(in);
    } else {
        cm_listing_add_row(in);
    }
}

// "CPU: 0 PID: 158 Comm: sh Tainted: G  O  5.15.18 #1"
static void read_task(reader *from, cm_str line) {
    cm_str rest = {0}, *release = &from->draft->crash->origin.release;
    if (!cm_line_after(line, "PID: ", &rest))
        cm_line_after(line, "Pid: ", &rest);
    from->pid = cm_line_take_digits(&rest);
    cm_line_after(line, "omm: ", &rest);
    from->command =
        cm_str_head(rest, cm_line_find_any(rest, CM_TEXTS(" Kdump:", " Tainted:", " Not tainted")));
    rest = cm_str_skip(rest, from->command.size);
    for (cm_str word; !release->size && (word = cm_str_next_word(&rest)).size;)
        if (cm_is_digit(word.data[0]) && cm_str_holds(word, "."))
            *release = word;
}

// The kernel goes on after both.
static cm_kind kind_of(cm_str title) {
    if (cm_str_holds_any(
            title, CM_TEXTS("blocked for more than", " stall", "soft lockup", "hard LOCKUP")) &&
        !cm_str_holds(title, "panic"))
        return CM_KIND_HANG;
    return cm_str_starts(title, "WARNING") ? CM_KIND_WARNING : CM_KIND_CRASH;
}

static void read_title(reader *from, cm_str line) {
    cm_crash *crash = from->draft->crash;
    cm_str address;
    if (from->lines_since_title > MOST_LINES_BETWEEN_TITLES && !from->has_pc) // It had no trace.
        crash->reason.size = from->draft->message.size = from->pid.size = 0;
    from->lines_since_title = 0;
    if (crash->reason.size)
        cm_draft_add_message(from->draft, line);
    if (!crash->reason.size)
        crash->kind = kind_of(line);
    crash->reason = cm_str_or(crash->reason, line);
    if (!crash->has_fault_address &&
        (cm_line_after(line, "address: ", &address) || cm_line_after(line, "address ", &address) ||
         cm_line_after(line, "dereference at ", &address) ||
         cm_line_after(line, "request at ", &address)))
        crash->has_fault_address = cm_line_take_hex(&address, &crash->fault_address);
    from->draft->overflowed_stack |=
        cm_str_holds_any(line, CM_TEXTS("stack guard", "Insufficient stack"));
}

// Registers, marks of stacks and other code's messages may stand between two rows.
static void read_remark(reader *from, cm_str line) {
    static const char *const arches[][2] = {
        {"RIP", "x86_64"}, {"EIP", "x86"}, {"x29: ", "arm64"}, {"r10: ", "arm"}};
    for (size_t i = 0; i < CM_COUNT(arches); i++)
        if (cm_str_starts(line, arches[i][0]))
            from->draft->crash->arch = cm_str_of(arches[i][1]);
    if (cm_str_starts_any(line, CM_TEXTS("sp : ", "RSP: ")))
        from->draft->distinguishing_text = cm_str_or(from->draft->distinguishing_text, line);
    if (from->in->fit)
        return;
    bool may_be_row = cm_str_holds(line, "+0x") || cm_str_starts(line, "RIP: ");
    if (may_be_row && from->in->row.frame.exact && !from->draft->frames.count)
        cm_listing_add_gap(from->in);
    if (may_be_row
            ? cm_str_starts_any(line, CM_TEXTS("LR ", "lr : ", "--- "))
            : cm_str_holds_any(line, CM_TEXTS(": ", "Exception stack(")) || cm_str_ends(line, ">"))
        cm_listing_skip(from->in);
}

// Returns false once the trace has ended.
static bool read_line(reader *from, cm_str line) {
    static const char *const endings[] = {
        "---[ end ", "</TASK>",      "Modules linked in", "Allocated by",        "Kernel Offset",
        "RIP  [<",   "RIP: 0033:0x", "RIP: 0023:",        "Last Breaking-Event", NULL};
    cm_listing *in = from->in;
    bool is_title = !in->fit && cm_str_holds_any(line, titles) && is_heading(line);
    bool is_task = cm_str_holds_any(line, CM_TEXTS(" Comm: ", ", comm: "));
    bool starts_trace = cm_str_is_nocase(line, "Call Trace:");
    if (from->has_rows && (is_title || (from->is_own_trace && (is_task || starts_trace))))
        return false;
    if (cm_str_starts_any(line, endings))
        return !from->has_rows;
    from->lines_since_title++;
    read_remark(from, line);
    if (is_task || starts_trace) { // Earlier rows only say where a lock was taken, or the like.
        cm_draft_keep_frames(from->draft, from->has_rows ? from->pc_calls : SIZE_MAX);
        from->draft->threads.count = CM_MIN(from->draft->threads.count, 1);
        from->has_rows = in->is_in_stack = false;
        from->is_own_trace = true;
    }
    if (is_title)
        read_title(from, line);
    else if (starts_trace)
        cm_listing_expect_row(in);
    else if (is_task && !from->pid.size)
        read_task(from, line);
    else if (in->fit)
        read_row(from, line);
    return true;
}

static void read_kernel(cm_listing *in) {
    reader from = {.in = in, .draft = &in->draft};
    from.draft->crash->dialect = CM_DIALECT_KERNEL;
    from.draft->crash->os = cm_str_of("Linux");
    while (cm_listing_next(in) && read_line(&from, cm_kernel_without_stamp(in->line)))
        continue;
    in->is_declined = !from.draft->frames.count;
    from.draft->threads.count = CM_MIN(from.draft->threads.count, 1); // A gap parts any others.
    cm_draft_name_thread(from.draft, from.pid, from.command);
}

const cm_text_format cm_text_kernel = {
    .name = "Linux",
    .row_signs = CM_TEXTS("/0x", "Call Trace:", "Call trace:", "[inline]"),
    .parse_row = cm_kernel_parse_row,
    .openings = titles,
    .is_heading = is_heading,
    .continues = continues,
    .read = read_kernel,
};
