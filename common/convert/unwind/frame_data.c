#include "convert/unwind/frame_data.h"

#include "convert/unwind/postfix.h"

enum {
    ESP = 4,
    EBP = 5,
    EIP = 8,
    SEARCHED = CM_SLOT_TEMPORARY,
    VARIABLE_COUNT = CM_SLOT_CALLEE_PARAMETERS - SEARCHED - 1
};

typedef struct {
    const cm_frame_data *frame;
    uint64_t assigned; // A bit for each slot.
} compiler;

// Variables that no walk needs, such as $L and $P, have none.
static uint8_t slot_of(cm_str name) {
    uint8_t number = cm_register_by_name(CM_ARCH_X86, name);
    uint64_t variable;
    if (cm_str_eat(&name, "$T") && cm_str_to_decimal(name, &variable) && variable < VARIABLE_COUNT)
        return (uint8_t)(SEARCHED + 1 + variable);
    return number == ESP ? CM_SLOT_CFA : number == EIP ? CM_SLOT_RETURN : number;
}

static bool find_meaning(cm_str name, cm_step *meaning, void *context) {
    const compiler *job = context;
    const struct {
        const char *name;
        cm_step meaning;
    } given[] = {
        {".cbParams", cm_step_value(CM_NO_REGISTER, job->frame->parameter_size)},
        {".cbSavedRegs", cm_step_value(CM_NO_REGISTER, job->frame->saved_size)},
        {".cbLocals", cm_step_value(CM_NO_REGISTER, job->frame->local_size)},
        {".cbCalleeParams", cm_step_value(CM_SLOT_CALLEE_PARAMETERS, 0)},
        {".raSearch", cm_step_value(CM_SLOT_ASSIGNED + SEARCHED, 0)},
        {".raSearchStart", cm_step_value(CM_SLOT_ASSIGNED + SEARCHED, 0)},
    };
    for (size_t i = 0; i < CM_COUNT(given); i++) {
        *meaning = given[i].meaning;
        if (cm_str_is_nocase(name, given[i].name))
            return true;
    }
    uint8_t slot = slot_of(name);
    bool is_assigned = slot != CM_NO_REGISTER && job->assigned >> slot & 1;
    *meaning = cm_step_value(
        is_assigned ? CM_SLOT_ASSIGNED + slot : cm_register_by_name(CM_ARCH_X86, name), 0);
    return meaning->source != CM_NO_REGISTER;
}

static cm_str program_of(const cm_frame_data *frame) {
    if (frame->program.size)
        return frame->program;
    if (frame->has_frame_pointer)
        return cm_str_of("$eip $ebp 4 + ^ = $esp $ebp 8 + = $ebp $ebp ^ =");
    return cm_str_of(
        frame->saves_ebp
            ? "$ebp .raSearch .cbLocals - 8 - ^ = $eip .raSearch ^ = $esp .raSearch 4 + ="
            : "$eip .raSearch ^ = $esp .raSearch 4 + =");
}

void cm_frame_data_compile(const cm_frame_data *frame, cm_buf *rule) {
    compiler job = {.frame = frame};
    CM_SCOPED(cm_buf) scratch = {0};
    cm_str program = program_of(frame);
    rule->size = 0;
    cm_unwind_rule_add_head(rule, (cm_unwind_rule_head){.parameter_size = frame->parameter_size});
    // A function that aligns its stack has lost the way back from `esp`, and has set `ebp`.
    cm_step search =
        cm_str_holds(program, "@")
            ? cm_step_value(EBP, 4)
            : (cm_step){CM_STEP_SEARCH, ESP, (int64_t)frame->local_size + frame->saved_size, {0}};
    if (cm_str_holds(program, ".raSearch"))
        cm_unwind_rule_add_step(rule, SEARCHED, &search);
    for (size_t end; (end = cm_str_find(program, "=")) < program.size;
         program = cm_str_skip(program, end + 1)) {
        cm_str assignment = cm_str_head(program, end);
        uint8_t target = slot_of(cm_str_next_word(&assignment));
        cm_step step = cm_postfix_compile(assignment, find_meaning, &job, &scratch);
        if (target != CM_NO_REGISTER && step.kind != CM_STEP_NONE) {
            cm_unwind_rule_add_step(rule, target, &step);
            job.assigned |= (uint64_t)1 << target;
        }
    }
    if (!(job.assigned >> CM_SLOT_CFA & job.assigned >> CM_SLOT_RETURN & 1))
        rule->size = 0;
}
