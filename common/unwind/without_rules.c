// Finding the caller of code that has no unwind rule.
#include "unwind/steps.h"

enum { SCANNED_WORDS = 512 };

cm_caller cm_step_from_leaf(const cm_walker *walker, const cm_frame_state *frame,
                            cm_frame_state *caller) {
    const cm_cpu *cpu = walker->thread->cpu;
    bool is_pushed = cpu->lr == CM_NO_REGISTER;
    cm_walker_inherit(walker, frame, caller);
    caller->pc = cm_walk_dependencies_look(
        walker->dependencies,
        is_pushed ? cm_thread_context_word(walker->thread, frame->sp) : frame->slots[cpu->lr]);
    caller->sp = frame->sp + (is_pushed ? cpu->word : 0);
    caller->trust = CM_TRUST_CFI;
    return cm_walker_may_return_to(walker, caller->pc) ? CM_CALLER_FOUND : CM_CALLER_UNKNOWN;
}

// After a call has returned, the link register points into the function that made it.
static bool is_in_same_function(const cm_walker *walker, cm_word_class pc, cm_word_class link) {
    cm_str name = pc.module == link.module ? cm_walker_function_at(walker, pc, true) : (cm_str){0};
    return name.size && cm_str_equal(name, cm_walker_function_at(walker, link, false));
}

static bool starts_function(const cm_walker *walker, cm_word_class address) {
    cm_str name = cm_walker_function_at(walker, address, true);
    return name.size && !cm_str_equal(name, cm_walker_function_at(walker, address, false));
}

// Apple's compilers give every function a frame on x86. These libraries' assembly, such as
// objc_msgSend, has none.
static bool may_be_frameless(const cm_walker *walker, cm_word_class pc) {
    cm_str name = pc.module ? pc.module->image.name : (cm_str){0};
    return walker->thread->dump->system == CM_SYSTEM_APPLE &&
           (cm_str_starts(name, "libobjc.") || cm_str_starts(name, "libsystem_platform.") ||
            cm_str_starts(name, "libsystem_kernel."));
}

cm_caller cm_step_from_prologue(const cm_walker *walker, const cm_frame_state *frame,
                                cm_word_class later, cm_frame_state *caller) {
    if (!frame->is_exact)
        return CM_CALLER_UNKNOWN;
    // 32-bit ARM code keeps data in the link register once it is saved.
    const cm_dump *dump = walker->thread->dump;
    bool has_link = dump->arch == CM_ARCH_ARM64 ||
                    (dump->arch == CM_ARCH_ARM && dump->system == CM_SYSTEM_APPLE),
         is_at_start = starts_function(walker, frame->pc);
    if (!(is_at_start || has_link || may_be_frameless(walker, frame->pc)) ||
        !cm_step_from_leaf(walker, frame, caller))
        return CM_CALLER_UNKNOWN;
    if (is_at_start)
        return CM_CALLER_FOUND;
    caller->trust = CM_TRUST_FP;
    caller->sp_is_loose = has_link;
    bool is_news = !(later.module && caller->pc.address == later.address);
    return is_news && !is_in_same_function(walker, frame->pc, caller->pc) ? CM_CALLER_FOUND
                                                                          : CM_CALLER_UNKNOWN;
}

static bool is_record_from(const cm_walker *walker, cm_word_class fp, uint64_t lowest) {
    return fp.kind == CM_WORD_STACK && fp.address >= lowest &&
           fp.address % walker->thread->cpu->word == 0;
}

cm_caller cm_step_by_frame_pointer(const cm_walker *walker, const cm_frame_state *frame,
                                   cm_frame_state *caller) {
    const cm_thread_context *thread = walker->thread;
    const cm_cpu *cpu = thread->cpu;
    cm_word_class fp = cm_walk_dependencies_look(walker->dependencies, frame->slots[cpu->fp]),
                  pc = {0};
    bool has_record = is_record_from(walker, fp, frame->sp);
    if (has_record)
        pc = cm_walk_dependencies_look(walker->dependencies,
                                       cm_thread_context_word(thread, fp.address + cpu->word));
    // A leaf makes no frame record, so the frame pointer would skip its caller.
    if (cm_step_from_prologue(walker, frame, pc, caller))
        return CM_CALLER_FOUND;
    bool always_chains =
        thread->dump->system == CM_SYSTEM_APPLE || thread->dump->arch == CM_ARCH_ARM64;
    if (!has_record)
        return always_chains && fp.kind == CM_WORD_ZERO && frame->trust == CM_TRUST_FP
                   ? CM_CALLER_NONE
                   : CM_CALLER_UNKNOWN;
    *caller = (cm_frame_state){
        .pc = pc, .sp = fp.address + (uint64_t)2 * cpu->word, .trust = CM_TRUST_FP};
    caller->sp_is_loose =
        thread->dump->arch == CM_ARCH_ARM64 && thread->dump->system != CM_SYSTEM_APPLE;
    caller->slots[cpu->fp] = cm_thread_context_word(thread, fp.address);
    cm_word_class next = cm_walk_dependencies_look(walker->dependencies, caller->slots[cpu->fp]);
    bool is_surely_record = always_chains || frame->trust == CM_TRUST_FP ||
                            (thread->dump->system == CM_SYSTEM_WINDOWS && !frame->is_exact);
    if (pc.kind == CM_WORD_ZERO)
        return next.kind == CM_WORD_ZERO && is_surely_record ? CM_CALLER_NONE : CM_CALLER_UNKNOWN;
    // Any pointer into the stack may pass for a frame pointer, so the chain must go on, or leave
    // the image.
    bool goes_on = is_record_from(walker, next, caller->sp);
    bool is_sound =
        pc.kind == CM_WORD_CODE
            ? goes_on || always_chains || next.kind == CM_WORD_ZERO || pc.module != frame->pc.module
            : pc.kind == CM_WORD_OTHER && goes_on; // Generated code.
    return is_sound ? CM_CALLER_FOUND : CM_CALLER_UNKNOWN;
}

// A stale word seldom has a return address where its own function would keep one.
static bool leads_on(const cm_walker *walker, const cm_frame_state *candidate) {
    cm_str rule = cm_walker_rule_at(walker, candidate->pc, false);
    cm_frame_state probe = *candidate, caller = {0};
    memset(probe.slots, 0, sizeof probe.slots);
    probe.slots[walker->thread->cpu->sp] = cm_on_stack(probe.sp);
    if (!rule.size || probe.sp_is_loose)
        return true;
    cm_caller outcome = cm_step_by_rule(walker, rule, &probe, &caller);
    if (outcome == CM_CALLER_NONE)
        return caller.pc.kind != CM_WORD_ZERO;
    return outcome == CM_CALLER_UNKNOWN || caller.is_exact || caller.pc.kind == CM_WORD_CODE;
}

cm_caller cm_step_by_scanning(const cm_walker *walker, const cm_frame_state *frame,
                              cm_frame_state *caller) {
    const cm_cpu *cpu = walker->thread->cpu;
    bool is_linked = frame->is_exact && cpu->lr != CM_NO_REGISTER &&
                     cm_step_from_leaf(walker, frame, caller) == CM_CALLER_FOUND;
    cm_walker_inherit(walker, frame, caller);
    caller->trust = CM_TRUST_SCAN;
    if (is_linked && !is_in_same_function(walker, frame->pc, caller->pc))
        return CM_CALLER_FOUND;
    caller->sp = frame->sp;
    caller->sp_is_loose = walker->thread->dump->arch == CM_ARCH_ARM64;
    for (int i = 0; i < SCANNED_WORDS && *walker->words_to_scan; i++, --*walker->words_to_scan) {
        caller->pc = cm_walk_dependencies_look_for_code(walker->dependencies, caller->sp);
        caller->sp += cpu->word;
        if (caller->pc.kind == CM_WORD_UNKNOWN)
            break;
        if (cm_walker_may_return_to(walker, caller->pc) && !starts_function(walker, caller->pc) &&
            leads_on(walker, caller))
            return CM_CALLER_FOUND;
    }
    return CM_CALLER_UNKNOWN;
}
