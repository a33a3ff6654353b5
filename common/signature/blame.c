#include "signature/blame.h"

enum {
    LINES_OF_SHORT_HELPER = 12,
    LINES_OF_FIRST_USE = 2,
    // Nearer a function's top, lines differ more between compilers than between bugs.
    LINES_THAT_SHARE_A_FAMILY = 10,
};

typedef struct {
    const cm_signing *job;
    bool is_abort;     // The program ended itself, at a line that checks something.
    bool is_in_callee; // What faulted is the system's code, or no code at all.
    size_t last_seen;
} search;

static bool counts(const cm_call *call) { return call->decision == CM_DECISION_COUNTS; }

// The first call from `at` on that counts, or else `end`. Nothing is blamed across an unresolved
// call, which may be the culprit itself.
static size_t next_counted(search *self, size_t at) {
    const cm_signing *job = self->job;
    while (at < job->end && !counts(&job->calls[at]) &&
           job->calls[at].decision != CM_DECISION_SKIPPED)
        at++;
    self->last_seen = CM_MAX(self->last_seen, at);
    return at < job->end && counts(&job->calls[at]) ? at : job->end;
}

static bool is_within(const cm_location *at, uint32_t lines) {
    return at->function_line && at->line >= at->function_line &&
           at->line - at->function_line <= lines;
}

static bool is_header(cm_str file) {
    static const char *const extensions[] = {"h", "hh", "hpp", "hxx", "inl", "ipp", "tcc"};
    cm_str extension = cm_str_skip(file, cm_str_find_last(file, ".") + 1);
    for (size_t i = 0; i < CM_COUNT(extensions); i++)
        if (cm_str_is_nocase(extension, extensions[i]))
            return true;
    return false;
}

static bool is_go(const cm_call *call) { return cm_str_ends(call->location->file, ".go"); }

static bool is_go_library(const cm_call *call) {
    static const char *const packages[] = {
        "bufio",    "bytes", "compress", "container", "context", "crypto", "database",
        "encoding", "fmt",   "html",     "io",        "log",     "maps",   "math",
        "net",      "os",    "reflect",  "regexp",    "slices",  "sort",   "strconv",
        "strings",  "sync",  "syscall",  "testing",   "text",    "time"};
    cm_str name = call->target.name, path = cm_str_cut(&name, "."), first = cm_str_cut(&path, "/");
    // A module's path starts with a host, as in "log.example.com/shop".
    for (size_t i = 0; i < CM_COUNT(packages) && is_go(call) && !cm_str_holds(name, "/"); i++)
        if (cm_str_is(first, packages[i]))
            return true;
    return false;
}

// Where inlined calls are not recorded, the program's own function may show such a file.
static bool has_library_file(const cm_signing *job, const cm_call *call) {
    static const char *const folders[] = {"/include/c++/",       "/usr/include/",        "/rustc/",
                                          "\\VC\\Tools\\MSVC\\", "<compiler-generated>", NULL};
    bool is_sure = call->is_inline || job->thread->chains[call->frame].is_reported ||
                   cm_str_starts(call->location->function, "<");
    return is_sure && cm_str_holds_any(call->location->file, folders);
}

static cm_blame_role role_as_helper(const search *self, size_t at) {
    const cm_signing *job = self->job;
    cm_call *call = &job->calls[at];
    if ((call->blame_rule = cm_signing_match(job, CM_RULE_HELPER, at)))
        return CM_BLAME_HELPER;
    if (cm_signing_match(job, CM_RULE_KEEP, at))
        return CM_BLAME_NONE;
    if (cm_signing_match(job, CM_RULE_LIBRARY_NAME, at) || has_library_file(job, call) ||
        is_go_library(call) || call->frame < job->crash->foreign_frames)
        return CM_BLAME_LIBRARY;
    if (self->is_abort && cm_signing_match(job, CM_RULE_FATAL_NAME, at))
        return CM_BLAME_FATAL_HELPER;
    return is_header(call->location->file) && is_within(call->location, LINES_OF_SHORT_HELPER)
               ? CM_BLAME_SHORT_IN_HEADER
               : CM_BLAME_NONE;
}

// If only helpers are left, the outermost is the nearest to the bug.
static size_t skip_helpers(search *self, size_t at) {
    for (size_t caller; (self->job->calls[at].blame = (uint8_t)role_as_helper(self, at)) &&
                        (caller = next_counted(self, at + 1)) < self->job->end;)
        at = caller;
    return at;
}

// A bad argument faults at its first use. An entry point calls everything, so it says less.
static size_t pass_to_caller(search *self, size_t at) {
    const cm_signing *job = self->job;
    cm_call *call = &job->calls[at];
    if (!is_within(call->location, LINES_OF_FIRST_USE) || call->location->has_no_parameters ||
        cm_signing_match(job, CM_RULE_KEEP, at))
        return at;
    size_t caller = next_counted(self, at + 1);
    if (caller == job->end || (job->entry && caller + 1 == job->end))
        return at;
    call->blame = CM_BLAME_FIRST_USE;
    return skip_helpers(self, caller);
}

// A file's one-line accessor is as good as a part of the function that uses it. If that function is
// called from another file, and used its argument at once, the blame passes on once more.
static bool is_accessor_of_interface(search *self, size_t accessor, size_t user) {
    const cm_call *calls = self->job->calls;
    size_t caller = next_counted(self, user + 1);
    return caller < self->job->end && is_within(calls[accessor].location, 1) &&
           cm_str_equal(calls[accessor].location->file, calls[user].location->file) &&
           !cm_str_equal(calls[user].location->file, calls[caller].location->file);
}

static size_t find_culprit(search *self, size_t first) {
    size_t at = skip_helpers(self, first);
    if (self->is_abort || self->is_in_callee || cm_crash_overflowed_stack(self->job->crash))
        return at;
    size_t caller = pass_to_caller(self, at);
    if (caller != at && is_accessor_of_interface(self, at, caller))
        return pass_to_caller(self, caller);
    return caller;
}

// Closures of one function share a name, so their lines count from that function's.
static uint32_t first_line_of(const cm_signing *job, size_t at) {
    const cm_call *call = &job->calls[at];
    cm_str outer = cm_str_head(call->target.name, cm_str_find(call->target.name, "::{"));
    if (outer.size == call->target.name.size)
        return call->location->function_line;
    for (const cm_call *each = call + 1; each < job->calls + job->end; each++)
        if (cm_str_equal(each->target.name, outer) && each->location->function_line &&
            cm_str_equal(each->location->file, call->location->file))
            return each->location->function_line;
    return 0;
}

// The distance from the function's first line outlasts edits above the function.
static void add_place(const search *self, size_t at, cm_buf *place) {
    const cm_call *call = &self->job->calls[at];
    uint32_t line = call->location->line, first_line = first_line_of(self->job, at);
    if (!first_line && !self->is_abort)
        first_line = call->location->function_line;
    // Go's crashes mostly come as text, which has no first lines. A dump must give the same family.
    if (is_go(call))
        first_line = 0;
    cm_buf_add_str(place, call->target.name);
    if (cm_crash_overflowed_stack(self->job->crash)) // Where the stack ran out is chance.
        return;
    uint32_t least = self->is_abort ? 1 : LINES_THAT_SHARE_A_FAMILY;
    if (first_line && line >= first_line + least)
        cm_buf_printf(place, "+%u", line - first_line);
    else if (self->is_abort && line && line != first_line)
        cm_buf_printf(place, ":%u", line);
}

static void add_callers(search *self, size_t at, cm_buf *place) {
    const cm_signing *job = self->job;
    size_t depth = job->rules->family_depth;
    for (depth = depth ? depth : job->rules->outer->family_depth; depth > 1;) {
        size_t callee = at;
        if ((at = next_counted(self, at + 1)) == job->end)
            return;
        if (job->calls[at].identity == job->calls[callee].identity)
            continue;
        job->calls[at].blame = CM_BLAME_IN_FAMILY;
        cm_buf_add_char(place, '|');
        cm_buf_add_str(place, job->calls[at].target.name);
        depth--;
    }
}

// What lies above the first call that counts shows how the program ended.
static void note_ending(search *self, size_t first) {
    const cm_signing *job = self->job;
    // SIGABRT never interrupts the program's own code. There, a handler of a fault has raised it.
    bool is_handled_fault = first && first == job->start &&
                            job->calls[first - 1].decision != CM_DECISION_BEFORE_START &&
                            cm_str_holds(job->crash->reason, "ABRT");
    self->is_abort = cm_crash_aborted(job->crash) && !is_handled_fault;
    self->is_abort |= is_go(&job->calls[first]); // Go makes a panic of every fault.
    for (size_t at = 0; at < first; at++) {
        const cm_call *call = &job->calls[at];
        if (call->decision == CM_DECISION_CALLS_HANDLER ||
            (at >= job->start && cm_signing_match(job, CM_RULE_FATAL_NAME, at)))
            self->is_abort = true;
        // A standard library's call may or may not be inlined, so it must make no difference.
        bool is_inlinable = call->is_rust_library || cm_call_is_in_cpp_runtime(call);
        if (call->decision == CM_DECISION_BAD_CALL ||
            (call->decision == CM_DECISION_SYSTEM && at == job->start && !is_inlinable))
            self->is_in_callee = true;
    }
}

cm_blame cm_blame_fault(const cm_signing *job, cm_buf *place) {
    search self = {.job = job};
    size_t first = next_counted(&self, job->start);
    note_ending(&self, first);
    size_t culprit = find_culprit(&self, first);
    job->calls[culprit].blame = CM_BLAME_CULPRIT;
    add_place(&self, culprit, place);
    add_callers(&self, culprit, place);
    // If the culprit is a crash handler after all, the place below it keeps the crashes apart.
    size_t below = job->maybe_fault > culprit ? next_counted(&self, job->maybe_fault) : job->end;
    if (below < job->end) {
        below = skip_helpers(&self, below);
        job->calls[below].blame = CM_BLAME_IN_FAMILY;
        cm_buf_add_char(place, '|');
        add_place(&self, below, place);
    }
    return (cm_blame){culprit, self.last_seen};
}

cm_blame cm_blame_cycle(const cm_signing *job, const cm_counted_frame *cycle, size_t count,
                        cm_buf *place) {
    const search self = {.job = job};
    size_t index = 0;
    for (; index < count; index++) {
        cm_blame_role role = role_as_helper(&self, cycle[index].position);
        if (role != CM_BLAME_HELPER && role != CM_BLAME_LIBRARY)
            break;
        job->calls[cycle[index].position].blame = (uint8_t)role;
    }
    size_t culprit = cycle[index < count ? index : 0].position;
    job->calls[culprit].blame = CM_BLAME_CULPRIT;
    cm_buf_add_str(place, job->calls[culprit].target.name);
    return (cm_blame){culprit, job->end};
}
