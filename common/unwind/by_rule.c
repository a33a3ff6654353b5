#include "unwind/expression.h"
#include "unwind/steps.h"

enum { SEARCHED_WORDS = 40 };

// Arguments that the function has pushed may lie between where its frame data ends and its return
// address. Only if none do, and its callee's are known, is the answer more than a guess.
static cm_value search(const cm_walker *walker, uint64_t address, cm_value parameters,
                       cm_frame_state *caller) {
    address += parameters.value;
    for (int i = 0; i < SEARCHED_WORDS; i++, address += walker->thread->cpu->word) {
        if (cm_walker_may_return_to(
                walker, cm_walk_dependencies_look_for_code(walker->dependencies, address))) {
            caller->trust =
                i || parameters.from == CM_FROM_NOWHERE ? CM_TRUST_CFI_SCAN : CM_TRUST_CFI;
            return cm_on_stack(address);
        }
    }
    return (cm_value){0};
}

static cm_value run_step(const cm_walker *walker, const cm_operands *operands, const cm_step *step,
                         cm_frame_state *caller) {
    if (step->kind == CM_STEP_EXPRESSION || step->kind == CM_STEP_AT_EXPRESSION) {
        cm_value value = cm_expression_evaluate(operands, step->expression);
        return step->kind == CM_STEP_EXPRESSION ? value : cm_operand_at(operands, value);
    }
    if (step->kind != CM_STEP_VALUE && step->kind != CM_STEP_AT && step->kind != CM_STEP_SEARCH)
        return (cm_value){0};
    cm_value source = cm_operand(operands, step->source);
    if (step->kind == CM_STEP_VALUE && !step->offset)
        return source;
    uint64_t address = cm_use_as_base(walker->dependencies, source) + (uint64_t)step->offset;
    walker->dependencies->is_incomplete |= source.from == CM_FROM_RULE;
    if (source.from == CM_FROM_NOWHERE)
        return (cm_value){0};
    address &= walker->thread->dump->address_mask;
    if (step->kind == CM_STEP_SEARCH)
        return search(walker, address, operands->own[CM_SLOT_CALLEE_PARAMETERS], caller);
    return step->kind == CM_STEP_AT ? cm_thread_context_word(walker->thread, address)
                                    : cm_on_stack(address);
}

// Where the stack pointer is not known, the frame pointer points to where its old value is saved.
static cm_step cfa_by_frame_pointer(const cm_cpu *cpu, cm_cursor steps) {
    uint8_t target;
    for (cm_step step; cm_unwind_rule_take_step(&steps, &target, &step);)
        if (target == cpu->fp && step.kind == CM_STEP_AT && step.source == CM_SOURCE_CFA)
            return cm_step_value(cpu->fp, (int64_t)-(uint64_t)step.offset);
    return (cm_step){0};
}

cm_caller cm_step_by_rule(const cm_walker *walker, cm_str rule, const cm_frame_state *frame,
                          cm_frame_state *caller) {
    const cm_cpu *cpu = walker->thread->cpu;
    const cm_operands operands = {walker->dependencies, frame->slots, caller->slots};
    cm_cursor in = cm_cursor_over(rule);
    cm_unwind_rule_head head = cm_unwind_rule_take_head(&in);
    cm_walker_inherit(walker, frame, caller);
    caller->trust = CM_TRUST_CFI;
    caller->is_exact = head.is_interrupt;
    uint8_t target, sp_slot = CM_SLOT_CFA;
    for (cm_step step; cm_unwind_rule_take_step(&in, &target, &step);) {
        if (target == CM_SLOT_RETURN && step.kind == CM_STEP_UNDEFINED)
            return CM_CALLER_NONE;
        if (target == CM_SLOT_CFA && frame->sp_is_loose && step.source == cpu->sp)
            step = cfa_by_frame_pointer(cpu, in);
        cm_value value = run_step(walker, &operands, &step, caller);
        // After a pop, the rule still names the old place, which a dump may not hold.
        if (value.from == CM_FROM_NOWHERE && value.place && value.place < frame->sp &&
            target < CM_REGISTER_COUNT)
            cm_walk_dependencies_look(walker->dependencies, value);
        else
            caller->slots[target] = value;
        sp_slot = target == cpu->sp ? target : sp_slot;
    }
    caller->slots[CM_SLOT_CALLEE_PARAMETERS] = (cm_value){head.parameter_size, 0, CM_FROM_RULE};
    caller->sp = cm_use_as_base(walker->dependencies, caller->slots[sp_slot]);
    caller->pc = cm_walk_dependencies_look(walker->dependencies, caller->slots[CM_SLOT_RETURN]);
    if (caller->slots[sp_slot].from == CM_FROM_NOWHERE || caller->pc.kind == CM_WORD_UNKNOWN)
        return CM_CALLER_UNKNOWN;
    if (caller->is_exact) // A handler may run on a stack of its own, and a null pointer may have
                          // been called.
        return CM_CALLER_FOUND;
    if (caller->pc.kind == CM_WORD_ZERO)
        return CM_CALLER_NONE;
    // Only a function that was interrupted may have no frame, and its return address in a register.
    cm_value address = caller->slots[CM_SLOT_RETURN];
    bool may_be_frameless =
        frame->is_exact && (cpu->lr != CM_NO_REGISTER || address.from == CM_FROM_REGISTER);
    return caller->sp > frame->sp || (caller->sp == frame->sp && may_be_frameless)
               ? CM_CALLER_FOUND
               : CM_CALLER_UNKNOWN;
}
