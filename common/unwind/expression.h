// The DWARF expressions that unwind rules hold.
#pragma once

#include "unwind/walker.h"

typedef struct {
    cm_walk_dependencies *dependencies;
    const cm_value *own, *assigned; // The frame's slots, and its caller's so far.
} cm_operands;

cm_value cm_operand(const cm_operands *operands, uint64_t source);
/** The word at an address that may be unknown. */
cm_value cm_operand_at(const cm_operands *operands, cm_value address);
/** The value is unknown if an operand is, or if the expression is beyond what CFI uses. */
cm_value cm_expression_evaluate(const cm_operands *operands, cm_str expression);
/** One of the operations that take two operands. Any other gives 0, and false. */
bool cm_expression_calculate(uint8_t op, uint64_t a, uint64_t b, uint64_t *result);
