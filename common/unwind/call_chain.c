#include "unwind/call_chain.h"

enum {
    WORDS_FOR_EACH_STEP = 4,
    SHORTEST_CUT_CHAIN = 2,
    MOST_TRIES = 16,
    MOST_HIDDEN_BYTES = 1 << 17
};

static bool knows_calls(const cm_walker *walker, cm_module *module) {
    cm_unwind_table *table = cm_walker_rules_of(walker, module);
    return table && cm_unwind_table_has_calls(table);
}

static bool find_call(const cm_walker *walker, cm_word_class address, cm_call_site *site) {
    cm_unwind_table *table =
        address.kind == CM_WORD_CODE ? cm_walker_rules_of(walker, address.module) : NULL;
    return table &&
           cm_unwind_table_find_call(table, address.address - address.module->span.start, site);
}

static bool find_function(const cm_walker *walker, const cm_frame_state *frame,
                          cm_function_facts *facts) {
    cm_unwind_table *table = cm_walker_rules_of(walker, frame->pc.module);
    return table &&
           cm_unwind_table_find_function(
               table, frame->pc.address - frame->pc.module->span.start - !frame->is_exact, facts);
}

bool cm_follows_call_to_library(const cm_walker *walker, cm_word_class address,
                                cm_call_site *site) {
    return find_call(walker, address, site) && site->reaches & CM_REACHES_LIBRARY;
}

bool cm_frame_is_main(const cm_walker *walker, const cm_frame_state *frame) {
    cm_function_facts facts;
    return find_function(walker, frame, &facts) && facts.entered & CM_ENTERED_AS_MAIN;
}

static bool may_have_called(const cm_walker *walker, cm_word_class caller,
                            const cm_frame_state *callee) {
    cm_function_facts facts;
    cm_call_site site;
    if (caller.kind != CM_WORD_CODE || !find_function(walker, callee, &facts))
        return false;
    bool has_pointer = facts.entered & CM_ENTERED_BY_POINTER;
    if (!knows_calls(walker, caller.module) || cm_walker_is_trampoline(walker, caller))
        return has_pointer;
    if (!find_call(walker, caller, &site))
        return false;
    if (caller.module != callee->pc.module)
        return has_pointer && site.reaches;
    return (has_pointer && site.reaches & CM_REACHES_POINTER) ||
           (site.target && !(site.target & ~facts.entries));
}

static bool try_step(const cm_walker *walker, cm_str rule, const cm_frame_state *frame,
                     cm_frame_state *caller) {
    *caller = (cm_frame_state){0};
    return cm_step_by_rule(walker, rule, frame, caller) == CM_CALLER_FOUND &&
           may_have_called(walker, caller->pc, frame);
}

// The lowest aligned word above `floor`, in the frame pointer's register or in the stack below.
static uint64_t next_saved_pointer(const cm_walker *walker, uint64_t sp, uint64_t floor) {
    const cm_thread_context *thread = walker->thread;
    uint64_t size = CM_MIN(sp - thread->stack.start, MOST_HIDDEN_BYTES), lowest = UINT64_MAX;
    uint64_t word = thread->registers->values[thread->cpu->fp];
    if (!cm_walker_spend(walker, size / 256))
        return lowest;
    for (uint64_t depth = 0; depth <= size; depth += 8) {
        lowest = word > floor && word % 16 == 0 ? CM_MIN(lowest, word) : lowest;
        word = cm_thread_context_word(thread, sp - depth - 8).value;
    }
    return lowest;
}

// After alloca, only the frame pointer itself tells where the frame ends. The library has either
// left it in its register or saved it. Any of a library's words passes for a caller, so a known
// call is believed first.
static cm_caller search_frame_pointer(const cm_walker *walker, cm_str rule, cm_function_facts facts,
                                      cm_frame_state *frame, cm_frame_state *caller) {
    cm_value *fp = &frame->slots[walker->thread->cpu->fp], from_library = {0};
    uint64_t pointer = frame->sp + facts.fp_height - 1;
    walker->dependencies->is_incomplete = true;
    for (int i = 0; i < MOST_TRIES; i++) {
        pointer = next_saved_pointer(walker, frame->sp, pointer);
        if (!cm_span_holds(walker->thread->stack, pointer))
            break;
        *fp = cm_on_stack(pointer);
        if (!try_step(walker, rule, frame, caller))
            continue;
        if (knows_calls(walker, caller->pc.module) || facts.entered & CM_ENTERED_AS_MAIN)
            return CM_CALLER_FOUND;
        from_library = from_library.from ? from_library : *fp;
    }
    *fp = from_library;
    return try_step(walker, rule, frame, caller) ? CM_CALLER_FOUND : CM_CALLER_UNKNOWN;
}

// A frame record on arm64 lies anywhere in its frame, and mostly at the bottom.
static cm_caller search_stack_pointer(const cm_walker *walker, cm_str rule, cm_frame_state *frame,
                                      cm_frame_state *caller) {
    cm_chain_of_calls chain;
    frame->sp_is_loose = false;
    frame->sp += -frame->sp % 16;
    for (uint64_t end = frame->sp + MOST_HIDDEN_BYTES / 16;
         frame->sp < end && cm_walker_spend(walker, WORDS_FOR_EACH_STEP); frame->sp += 16) {
        frame->slots[walker->thread->cpu->sp] = cm_on_stack(frame->sp);
        if (!try_step(walker, rule, frame, caller))
            continue;
        cm_chain_follow(walker, *frame, &chain);
        // Any of the library's words would end a chain at once.
        if (chain.end == CM_CHAIN_WHOLE || (chain.end && chain.count > 1))
            return CM_CALLER_FOUND;
    }
    return CM_CALLER_UNKNOWN;
}

cm_caller cm_step_with_lost_register(const cm_walker *walker, cm_str rule, cm_frame_state *frame,
                                     cm_frame_state *caller) {
    const cm_cpu *cpu = walker->thread->cpu;
    cm_function_facts facts;
    if (!find_function(walker, frame, &facts))
        return CM_CALLER_UNKNOWN;
    cm_frame_state repaired = *frame;
    cm_caller outcome = CM_CALLER_UNKNOWN;
    if (frame->sp_is_loose) {
        outcome = search_stack_pointer(walker, rule, &repaired, caller);
    } else if (frame->slots[cpu->fp].from != CM_FROM_NOWHERE || cpu->lr != CM_NO_REGISTER) {
        return CM_CALLER_UNKNOWN;
    } else if (facts.has_fixed_frame) {
        repaired.slots[cpu->fp] = cm_on_stack(frame->sp + facts.fp_height);
        outcome = try_step(walker, rule, &repaired, caller) ? CM_CALLER_FOUND : CM_CALLER_UNKNOWN;
    } else {
        outcome = search_frame_pointer(walker, rule, facts, &repaired, caller);
    }
    if (outcome)
        *frame = repaired;
    return outcome;
}

// A timer's signal leaves a stale frame too, and its handler's stale calls fit that.
static bool is_fault(const cm_walker *walker, const cm_frame_state *trampoline) {
    cm_frame_state interrupted = {0};
    return cm_step_through_signal(walker, trampoline, &interrupted) &&
           cm_signal_frame_is_of_fault(walker, trampoline->sp, &interrupted);
}

// A minidump may hold only the top of a stack.
static bool is_cut(const cm_walker *walker, const cm_frame_state *caller) {
    return caller->pc.kind == CM_WORD_UNKNOWN && caller->slots[CM_SLOT_RETURN].place &&
           !cm_span_holds(walker->thread->stack, caller->slots[CM_SLOT_RETURN].place);
}

void cm_chain_follow(const cm_walker *walker, cm_frame_state frame, cm_chain_of_calls *chain) {
    *chain = (cm_chain_of_calls){.live_sp = UINT64_MAX};
    while (!chain->end && cm_walker_spend(walker, WORDS_FOR_EACH_STEP)) {
        cm_frame_state caller = {0};
        frame.slots[walker->thread->cpu->sp] = cm_on_stack(frame.sp);
        cm_call_site site;
        if (chain->live_sp == UINT64_MAX && find_call(walker, frame.pc, &site) &&
            site.is_overwritten)
            chain->live_sp = frame.sp;
        cm_str rule = cm_walker_rule_at(walker, frame.pc, frame.is_exact);
        cm_caller outcome = cm_step_by_rule(walker, rule, &frame, &caller);
        if (!outcome && is_cut(walker, &caller)) {
            chain->end = chain->count >= SHORTEST_CUT_CHAIN ? CM_CHAIN_WHOLE : CM_CHAIN_BROKEN;
            return;
        }
        if (!outcome && !frame.sp_is_loose)
            outcome = cm_step_with_lost_register(walker, rule, &frame, &caller);
        if (outcome == CM_CALLER_NONE && caller.pc.kind != CM_WORD_ZERO) {
            chain->end = CM_CHAIN_WHOLE;
            return;
        }
        if (outcome != CM_CALLER_FOUND)
            return;
        bool is_outside =
            cm_walker_is_trampoline(walker, caller.pc) || !knows_calls(walker, caller.pc.module);
        if (!may_have_called(walker, caller.pc, &frame))
            return;
        chain->sps[chain->count++] = caller.sp;
        chain->library = caller.pc.module;
        if (chain->count == CM_LONGEST_CHAIN)
            chain->end = CM_CHAIN_WHOLE;
        else if (is_outside)
            chain->end = cm_frame_is_main(walker, &frame) || is_fault(walker, &caller)
                             ? CM_CHAIN_WHOLE
                             : CM_CHAIN_LIBRARY;
        frame = caller;
    }
}
