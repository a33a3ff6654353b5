#include "unwind/walk.h"

#include "unwind/call_chain.h"

enum { NULL_PAGE = 4096, MOST_INTERRUPTS = 32, SCANNED_FOR_EACH_FRAME = 32 };

// On x64 Windows rbp may point anywhere into a frame. 32-bit ARM has no one layout but on Apple's
// systems.
static bool has_frame_records(const cm_dump *dump) {
    return dump->arch == CM_ARCH_X86_64
               ? dump->system != CM_SYSTEM_WINDOWS
               : dump->arch != CM_ARCH_ARM || dump->system == CM_SYSTEM_APPLE;
}

static uint8_t flags_of_frame_pointer(const cm_dump *dump, const cm_frame_state *frame,
                                      bool lacks_rules) {
    if (dump->system == CM_SYSTEM_APPLE)
        return 0;
    // x86 Windows keeps frame pointers in all but leaves, such as memcpy.
    bool is_kept =
        dump->arch == CM_ARCH_ARM64 || (dump->system == CM_SYSTEM_WINDOWS && !frame->is_exact);
    return (uint8_t)((is_kept ? 0 : CM_WALKED_MAY_SKIP) |
                     (lacks_rules ? CM_WALKED_UNCONFIRMED : 0));
}

// 64-bit Windows has a rule for every function but leaves. No code has run at a null pointer.
static bool is_surely_leaf(const cm_walker *walker, const cm_frame_state *frame, bool has_table) {
    return frame->is_exact && (frame->pc.kind == CM_WORD_ZERO ||
                               (frame->pc.kind == CM_WORD_OTHER && frame->pc.address < NULL_PAGE) ||
                               (has_table && walker->thread->dump->system == CM_SYSTEM_WINDOWS &&
                                walker->thread->cpu->word == 8));
}

static cm_frame_state *cleared(cm_frame_state *state) { return memset(state, 0, sizeof *state); }

// A stack overflow mostly strikes in a prologue, where a rule for the body would skip the caller.
static cm_caller follow_rule(const cm_walker *walker, cm_str rule, const cm_frame_state *frame,
                             cm_frame_state *caller) {
    cm_caller outcome = frame->trust == CM_TRUST_CONTEXT
                            ? cm_step_from_epilogue(walker, frame, cleared(caller))
                            : CM_CALLER_UNKNOWN;
    if (outcome)
        return outcome;
    outcome = cm_step_by_rule(walker, rule, frame, cleared(caller));
    cm_cursor in = cm_cursor_over(rule);
    if (!frame->is_exact || !cm_unwind_rule_take_head(&in).is_for_body ||
        !cm_walker_function_at(walker, frame->pc, true).size)
        return outcome;
    cm_frame_state early = {0};
    if (!cm_step_from_prologue(walker, frame, caller->pc, &early))
        return outcome;
    *caller = early;
    return CM_CALLER_FOUND;
}

// An earlier signal may have left its frame within any other function's.
static bool may_be_trampoline(const cm_walker *walker, const cm_frame_state *frame) {
    if (walker->thread->dump->system != CM_SYSTEM_LINUX || frame->is_exact || frame->sp_is_loose)
        return false;
    cm_str name = cm_walker_function_at(walker, frame->pc, true);
    return !name.size || cm_str_holds(name, "restore") || cm_str_holds(name, "sigreturn");
}

// Searching by calls is of no use below a guess, or below `main`.
static cm_caller step_by_calls(const cm_walker *walker, const cm_frame_state *frame,
                               cm_frame_state *caller, bool *may_search) {
    const cm_dump *dump = walker->thread->dump;
    if (!*may_search || dump->arch != CM_ARCH_X86_64 || dump->system != CM_SYSTEM_LINUX ||
        !cm_walker_is_system(walker, frame->pc.module))
        return CM_CALLER_UNKNOWN;
    cm_caller outcome = cm_step_from_library(walker, frame, cleared(caller));
    *may_search = outcome == CM_CALLER_FOUND;
    return outcome;
}

// Notes what it learns of the frame in `own`, and of its caller in `next`.
static cm_caller find_caller(const cm_walker *walker, cm_frame_state *frame, cm_frame_state *caller,
                             bool *may_search, uint8_t *own, uint8_t *next) {
    const cm_dump *dump = walker->thread->dump;
    bool has_table = cm_walker_rules_of(walker, frame->pc.module) != NULL,
         is_linux = dump->system == CM_SYSTEM_LINUX;
    cm_str rule = cm_walker_rule_at(walker, frame->pc, frame->is_exact);
    cm_caller outcome = rule.size ? follow_rule(walker, rule, frame, caller) : CM_CALLER_UNKNOWN;
    if (!outcome && rule.size && *may_search)
        outcome = cm_step_with_lost_register(walker, rule, frame, caller);
    if (!outcome && may_be_trampoline(walker, frame))
        outcome = cm_step_through_signal(walker, frame, cleared(caller));
    if (outcome) {
        *own |=
            outcome == CM_CALLER_FOUND && caller->is_exact && is_linux ? CM_WALKED_TRAMPOLINE : 0;
        return outcome;
    }
    if (!rule.size && is_surely_leaf(walker, frame, has_table) &&
        cm_step_from_leaf(walker, frame, cleared(caller)))
        return CM_CALLER_FOUND;
    if (frame->pc.kind != CM_WORD_CODE && cm_step_from_call(walker, frame, cleared(caller)))
        return CM_CALLER_FOUND; // A wild pointer was called.
    *own |= frame->pc.module && !has_table ? CM_WALKED_LACKS_RULES : 0;
    if (*own & CM_WALKED_LACKS_RULES && step_by_calls(walker, frame, caller, may_search))
        return CM_CALLER_FOUND;
    *own |= rule.size && frame->sp_is_loose ? CM_WALKED_LOST_SP : 0;
    // The frame pointer is then some caller's: the rule does not save it, or this is assembly with
    // no rule.
    bool keeps_none = *own & CM_WALKED_LOST_SP ||
                      (is_linux && dump->arch != CM_ARCH_ARM64 && has_table && frame->is_exact);
    outcome = has_frame_records(dump) && !keeps_none
                  ? cm_step_by_frame_pointer(walker, frame, cleared(caller))
                  : CM_CALLER_UNKNOWN;
    if (!outcome)
        return cm_step_by_scanning(walker, frame, cleared(caller));
    *next = flags_of_frame_pointer(dump, frame, *own & CM_WALKED_LACKS_RULES);
    return outcome;
}

static void add_frame(const cm_walker *walker, const cm_frame_state *frame, uint8_t walked,
                      cm_walked_frames *frames) {
    cm_module *module = frame->pc.module;
    walker->dependencies->is_incomplete |= !module && frame->pc.kind != CM_WORD_ZERO;
    CM_VEC_PUSH(frames,
                (cm_walked_frame){module, frame->pc.address - (module ? module->span.start : 0),
                                  (uint8_t)frame->trust, walked, frame->is_exact});
}

static cm_registers registers_of(const cm_frame_state *frame) {
    cm_registers registers = {0};
    for (int i = 0; i < CM_REGISTER_COUNT; i++) {
        registers.values[i] = frame->slots[i].value;
        registers.known |= (uint64_t)(frame->slots[i].from != CM_FROM_NOWHERE) << i;
    }
    return registers;
}

static void start(const cm_thread_context *thread, cm_walk_dependencies *dependencies,
                  cm_frame_state *frame) {
    for (int i = 0; i < CM_REGISTER_COUNT; i++)
        frame->slots[i] = cm_thread_context_register(thread, (uint8_t)i);
    frame->pc = cm_walk_dependencies_look(dependencies, frame->slots[thread->cpu->pc]);
    frame->sp = thread->sp;
    frame->trust = CM_TRUST_CONTEXT;
    frame->is_exact = true;
    frame->slots[CM_SLOT_CALLEE_PARAMETERS].from = CM_FROM_RULE;
}

void cm_walk(cm_walk_dependencies *dependencies, const cm_walk_sources *sources, size_t most_frames,
             cm_walked_frames *frames, cm_registers *registers) {
    cm_thread_context first = *dependencies->thread, moved = first;
    size_t words_to_scan = SCANNED_FOR_EACH_FRAME * most_frames;
    cm_walker walker = {dependencies, &moved, sources, &words_to_scan};
    const cm_thread_context *given = dependencies->thread;
    dependencies->thread = &moved;
    cm_frame_state states[2] = {0};
    start(&moved, dependencies, &states[0]);
    frames->count = 0;
    uint8_t next = 0;
    bool may_search = true, may_move = false,
         is_go = moved.dump->system == CM_SYSTEM_LINUX && cm_go_is_in_runtime(&walker, &states[0]);
    for (size_t interrupts = 0;
         first.registers->known && frames->count < most_frames && interrupts < MOST_INTERRUPTS;) {
        cm_frame_state *frame = &states[frames->count & 1], *caller = &states[~frames->count & 1];
        frame->slots[moved.cpu->sp] = cm_on_stack(frame->sp);
        if (may_move && frame->sp - moved.stack.start > moved.stack.size) {
            cm_span captured = cm_dump_stack(moved.dump, frame->sp).span;
            moved.stack = (cm_span){frame->sp, captured.start + captured.size - frame->sp};
            dependencies->is_incomplete = true;
        }
        if (registers)
            registers[frames->count] = registers_of(frame);
        add_frame(&walker, frame, next, frames);
        next = 0;
        may_move = is_go && cm_go_has_switched_stacks(&walker, frame);
        cm_caller outcome = may_move ? cm_step_to_goroutine(&walker, frame, caller)
                                     : find_caller(&walker, frame, caller, &may_search,
                                                   &CM_VEC_LAST(frames).walked, &next);
        // An address in a variable has no function, and so must not pass for a frame of the image.
        if (frame->pc.kind == CM_WORD_DATA && frame->is_exact && outcome == CM_CALLER_FOUND &&
            caller->trust == CM_TRUST_CFI && !frame->pc.module->image.is_unloaded) {
            CM_VEC_LAST(frames).module = NULL;
            CM_VEC_LAST(frames).address = frame->pc.address;
            dependencies->is_incomplete = true;
        }
        CM_VEC_LAST(frames).walked |= outcome == CM_CALLER_NONE ? CM_WALKED_OUTERMOST : 0;
        if (outcome != CM_CALLER_FOUND)
            break;
        caller->slots[moved.cpu->pc] = (cm_value){caller->pc.address, 0, CM_FROM_RULE};
        caller->is_exact |= is_go && cm_go_call_is_faked(&walker, frame);
        may_move |= caller->is_exact; // A signal handler may have a stack of its own.
        interrupts += caller->is_exact;
        if (caller->trust == CM_TRUST_SCAN ||
            (caller->pc.module != frame->pc.module && cm_frame_is_main(&walker, frame)))
            may_search = false;
    }
    dependencies->thread = given;
}
