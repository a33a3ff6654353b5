// As much of a machine instruction as calls.c needs: where it leads, and what it does to the stack.
#pragma once

#include "base/str.h"

typedef enum {
    CM_FLOW_NEXT,
    CM_FLOW_CALL,
    CM_FLOW_RETURN,
    CM_FLOW_JUMP,
    CM_FLOW_BRANCH, // A jump that may not be taken.
} cm_flow;

typedef enum {
    CM_OPERAND_NONE,    // A call or jump then goes through a pointer.
    CM_OPERAND_ADDRESS, // Where it leads, or a number that may be a function's address.
    CM_OPERAND_SLOT,    // The address of the word that says where it leads, or that it loads.
} cm_operand_kind;

typedef enum {
    CM_STACK_KEPT,
    CM_STACK_SETS_FP, // The frame pointer becomes the stack pointer.
    CM_STACK_GROWS,   // By `growth`.
    CM_STACK_CHANGES, // In any other way.
} cm_stack_effect;

typedef struct {
    uint8_t size, flow, operand_kind, stack;
    uint8_t pointer; // One more than the register that it calls through or assigns, or 0.
    uint32_t growth;
    uint64_t operand;
} cm_instruction;

/** Each reads the instruction that starts `code`. Its size is at least 1, and may pass the end. */
cm_instruction cm_instruction_x86_64(cm_str code, uint64_t address);
cm_instruction cm_instruction_arm64(cm_str code, uint64_t address);

/** The slot that the code jumps through if it is an import's stub, or else 0. */
uint64_t cm_stub_slot_x86_64(cm_str code, uint64_t address);
uint64_t cm_stub_slot_arm64(cm_str code, uint64_t address);
