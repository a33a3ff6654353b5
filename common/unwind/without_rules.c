// Finding the caller of code that has no unwind rule.
#include "unwind/steps.h"

enum { SCANNED_WORDS = 512 };

cm_caller cm_step_from_leaf(const cm_walker *walker, const cm_frame_state *frame,
                            cm_frame_state *caller) {
    const cm_cpu *cpu = walker->scene->cpu;
    bool is_pushed = cpu->lr == CM_NO_REGISTER;
    cm_walker_inherit(walker, frame, caller);
    caller->pc =
        cm_evidence_look(walker->evidence, is_pushed ? cm_scene_word(walker->scene, frame->sp)
                                                     : frame->slots[cpu->lr]);
    caller->sp = frame->sp + (is_pushed ? cpu->word : 0);
    caller->trust = CM_TRUST_CFI;
    return cm_walker_may_return_to(walker, caller->pc) ? CM_CALLER_FOUND : CM_CALLER_UNKNOWN;
}

static cm_str function_at(cm_symmap *map, uint64_t offset, bool is_exact) {
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_chain chain;
    return cm_symmap_lookup(map, offset, is_exact, locations, &chain) && chain.depth
               ? locations[chain.depth - 1].function
               : (cm_str){0};
}

// After a call has returned, the link register points into the function that made it.
static bool is_in_same_function(const cm_walker *walker, cm_sight pc, cm_sight link) {
    cm_symmap *map = pc.module == link.module
                         ? walker->sources->mapping(pc.module, walker->sources->context)
                         : NULL;
    uint64_t base = link.module->span.start;
    cm_str name = map ? function_at(map, pc.address - base, true) : (cm_str){0};
    return name.size && cm_str_equal(name, function_at(map, link.address - base, false));
}

// A leaf function makes no frame record, so the frame pointer would skip its caller.
static bool step_by_link_register(const cm_walker *walker, const cm_frame_state *frame,
                                  cm_sight recorded, cm_frame_state *caller) {
    if (!frame->is_exact || walker->scene->cpu->lr == CM_NO_REGISTER ||
        cm_step_from_leaf(walker, frame, caller) != CM_CALLER_FOUND)
        return false;
    caller->trust = CM_TRUST_FP;
    caller->sp_is_loose = true;
    return !(recorded.module && caller->pc.address == recorded.address) &&
           !is_in_same_function(walker, frame->pc, caller->pc);
}

static bool is_record_from(const cm_walker *walker, cm_sight fp, uint64_t lowest) {
    return fp.kind == CM_SIGHT_STACK && fp.address >= lowest &&
           fp.address % walker->scene->cpu->word == 0;
}

cm_caller cm_step_by_frame_pointer(const cm_walker *walker, const cm_frame_state *frame,
                                   cm_frame_state *caller) {
    const cm_scene *scene = walker->scene;
    const cm_cpu *cpu = scene->cpu;
    cm_sight fp = cm_evidence_look(walker->evidence, frame->slots[cpu->fp]), pc = {0};
    bool has_record = is_record_from(walker, fp, frame->sp);
    if (has_record)
        pc = cm_evidence_look(walker->evidence, cm_scene_word(scene, fp.address + cpu->word));
    if (step_by_link_register(walker, frame, pc, caller))
        return CM_CALLER_FOUND;
    bool always_chains =
        scene->dump->system == CM_SYSTEM_APPLE || scene->dump->arch == CM_ARCH_ARM64;
    if (!has_record)
        return always_chains && fp.kind == CM_SIGHT_ZERO && frame->trust == CM_TRUST_FP
                   ? CM_CALLER_NONE
                   : CM_CALLER_UNKNOWN;
    *caller = (cm_frame_state){
        .pc = pc, .sp = fp.address + (uint64_t)2 * cpu->word, .trust = CM_TRUST_FP};
    caller->sp_is_loose =
        scene->dump->arch == CM_ARCH_ARM64 && scene->dump->system != CM_SYSTEM_APPLE;
    caller->slots[cpu->fp] = cm_scene_word(scene, fp.address);
    cm_sight next = cm_evidence_look(walker->evidence, caller->slots[cpu->fp]);
    bool is_surely_record = always_chains || frame->trust == CM_TRUST_FP ||
                            (scene->dump->system == CM_SYSTEM_WINDOWS && !frame->is_exact);
    if (pc.kind == CM_SIGHT_ZERO)
        return next.kind == CM_SIGHT_ZERO && is_surely_record ? CM_CALLER_NONE : CM_CALLER_UNKNOWN;
    // Any pointer into the stack may pass for a frame pointer, so the chain must go on, or leave
    // the image.
    bool goes_on = is_record_from(walker, next, caller->sp);
    bool is_sound = pc.kind == CM_SIGHT_CODE
                        ? goes_on || always_chains || next.kind == CM_SIGHT_ZERO ||
                              pc.module != frame->pc.module
                        : pc.kind == CM_SIGHT_OTHER && goes_on; // Generated code.
    return is_sound ? CM_CALLER_FOUND : CM_CALLER_UNKNOWN;
}

static bool is_function_pointer(const cm_walker *walker, cm_sight word) {
    cm_symmap *map = walker->sources->mapping(word.module, walker->sources->context);
    uint64_t offset = word.address - word.module->span.start;
    cm_str name = map ? function_at(map, offset, true) : (cm_str){0};
    return name.size && !cm_str_equal(name, function_at(map, offset, false));
}

// A stale word seldom has a return address where its own function would keep one.
static bool leads_on(const cm_walker *walker, const cm_frame_state *candidate) {
    cm_str rule = cm_walker_rule_at(walker, candidate->pc, false);
    cm_frame_state probe = *candidate, caller = {0};
    memset(probe.slots, 0, sizeof probe.slots);
    probe.slots[walker->scene->cpu->sp] = cm_on_stack(probe.sp);
    if (!rule.size || probe.sp_is_loose)
        return true;
    cm_caller outcome = cm_step_by_rule(walker, rule, &probe, &caller);
    if (outcome == CM_CALLER_NONE)
        return caller.pc.kind != CM_SIGHT_ZERO;
    return outcome == CM_CALLER_UNKNOWN || caller.is_exact || caller.pc.kind == CM_SIGHT_CODE;
}

cm_caller cm_step_by_scanning(const cm_walker *walker, const cm_frame_state *frame,
                              cm_frame_state *caller) {
    const cm_cpu *cpu = walker->scene->cpu;
    bool is_linked = frame->is_exact && cpu->lr != CM_NO_REGISTER &&
                     cm_step_from_leaf(walker, frame, caller) == CM_CALLER_FOUND;
    cm_walker_inherit(walker, frame, caller);
    caller->trust = CM_TRUST_SCAN;
    if (is_linked && !is_in_same_function(walker, frame->pc, caller->pc))
        return CM_CALLER_FOUND;
    caller->sp = frame->sp;
    caller->sp_is_loose = walker->scene->dump->arch == CM_ARCH_ARM64;
    for (int i = 0; i < SCANNED_WORDS; i++) {
        caller->pc = cm_evidence_look_for_code(walker->evidence, caller->sp);
        caller->sp += cpu->word;
        if (caller->pc.kind == CM_SIGHT_UNKNOWN)
            break;
        if (cm_walker_may_return_to(walker, caller->pc) &&
            !is_function_pointer(walker, caller->pc) && leads_on(walker, caller))
            return CM_CALLER_FOUND;
    }
    return CM_CALLER_UNKNOWN;
}
