// How to get from a frame to its caller, whichever format said it. docs/unwinding.md has the bytes.
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "model/cpu.h"

/** What a step may assign or read, after the CPU's registers. Files store these numbers. */
enum {
    CM_SLOT_CFA = CM_REGISTER_COUNT, // The caller's stack pointer, unless a step assigns that too.
    CM_SLOT_RETURN,
    CM_SLOT_TEMPORARY,
    CM_SLOT_CALLEE_PARAMETERS = CM_SLOT_TEMPORARY + 8, // Their size, on x86 Windows.
    CM_SLOT_COUNT,
    /** Added to a source: the value that an earlier step assigned, and not this frame's own. */
    CM_SLOT_ASSIGNED = 64,
    CM_SOURCE_CFA = CM_SLOT_ASSIGNED + CM_SLOT_CFA,
};

/** Our one addition to DWARF's expressions. It pushes the source that the next byte names. */
enum { CM_OP_SOURCE = 0xee };

typedef enum {
    CM_STEP_NONE = 0,
    CM_STEP_UNDEFINED = 1,
    CM_STEP_VALUE = 2,         // source + offset
    CM_STEP_AT = 3,            // The word at source + offset.
    CM_STEP_EXPRESSION = 4,    // It starts with the CFA on its stack, if that is assigned.
    CM_STEP_AT_EXPRESSION = 5, // The word at the expression's value.
    /** Where the first return address lies, from source + offset + the callee's parameters. */
    CM_STEP_SEARCH = 6,
} cm_step_kind;

typedef struct {
    uint8_t kind, source;
    int64_t offset;
    cm_str expression;
} cm_step;

static inline cm_step cm_step_value(uint8_t source, int64_t offset) {
    return (cm_step){CM_STEP_VALUE, source, offset, {0}};
}

/** The word that lies `offset` from what a CM_STEP_VALUE gives. */
static inline cm_step cm_step_at(cm_step address, int64_t offset) {
    return (cm_step){CM_STEP_AT, address.source, address.offset + offset, {0}};
}

typedef struct {
    bool is_interrupt; // The caller was interrupted, so its address is exact.
    bool is_for_body;  // It is wrong within the prologue.
    uint64_t parameter_size;
} cm_unwind_rule_head;

/** A rule whose steps do not depend on each other, but for the CFA. All zero is empty. */
typedef struct {
    cm_unwind_rule_head head;
    cm_step cfa, return_address, registers[CM_REGISTER_COUNT];
} cm_unwind_rule;

/** A rule's bytes are its head and then its steps, in the order that they run. */
void cm_unwind_rule_add_head(cm_buf *out, cm_unwind_rule_head head);
void cm_unwind_rule_add_step(cm_buf *out, uint8_t target, const cm_step *step);
void cm_unwind_rule_encode(const cm_unwind_rule *rule, cm_buf *out);
void cm_unwind_rule_add_number(cm_buf *out, int64_t value);

static inline cm_unwind_rule_head cm_unwind_rule_take_head(cm_cursor *in) {
    uint64_t head = cm_cursor_varint(in);
    return (cm_unwind_rule_head){head & 1, head & 2, head >> 2};
}

/** False at the rule's end, or where it is damaged. */
bool cm_unwind_rule_take_step(cm_cursor *in, uint8_t *target, cm_step *step);
