#include "unwind/expression.h"

#include <dwarf.h>

enum { DEEPEST = 32, MOST_OPERATIONS = 256 };

typedef struct {
    const cm_operands *operands;
    cm_str code;
    cm_cursor in;
    cm_value stack[DEEPEST];
    size_t depth;
} machine;

cm_value cm_operand(const cm_operands *operands, uint64_t source) {
    uint64_t slot = source & (CM_SLOT_ASSIGNED - 1);
    if (slot >= CM_SLOT_COUNT || source > slot + CM_SLOT_ASSIGNED)
        return (cm_value){0};
    return (source == slot ? operands->own : operands->assigned)[slot];
}

cm_value cm_operand_at(const cm_operands *operands, cm_value address) {
    cm_walk_dependencies *dependencies = operands->dependencies;
    uint64_t place = cm_use_as_base(dependencies, address);
    dependencies->is_incomplete |= address.from == CM_FROM_RULE;
    return address.from == CM_FROM_NOWHERE ? (cm_value){0}
                                           : cm_thread_context_word(dependencies->thread, place);
}

static void push(machine *run, cm_value value) {
    if (run->depth == DEEPEST)
        cm_cursor_fail(&run->in);
    else
        run->stack[run->depth++] = value;
}

static cm_value peek(machine *run, size_t back) {
    if (back < run->depth)
        return run->stack[run->depth - 1 - back];
    cm_cursor_fail(&run->in);
    return (cm_value){0};
}

static cm_value pop(machine *run) {
    cm_value top = peek(run, 0);
    run->depth -= run->depth > 0;
    return top;
}

static cm_value constant(uint64_t value) { return (cm_value){value, 0, CM_FROM_RULE}; }

static uint64_t calculate(uint8_t op, uint64_t a, uint64_t b, bool *is_known) {
    switch (op) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        return b == UINT64_MAX ? -a : b ? (uint64_t)((int64_t)a / (int64_t)b) : 0;
    case DW_OP_mod:
        return b ? a % b : 0;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return a << (b & 63);
    case DW_OP_shr:
        return a >> (b & 63);
    case DW_OP_shra:
        return (uint64_t)((int64_t)a >> (b & 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    default:
        *is_known = false;
        return 0;
    }
}

bool cm_expression_calculate(uint8_t op, uint64_t a, uint64_t b, uint64_t *result) {
    bool is_known = true;
    *result = calculate(op, a, b, &is_known);
    return is_known;
}

// Only adding a constant moves with the stack. Anything else, such as aligning, depends on where it
// is.
static void combine(machine *run, uint8_t op, cm_value a, cm_value b) {
    cm_walk_dependencies *dependencies = run->operands->dependencies;
    uint64_t left = cm_use_as_base(dependencies, a), right = cm_use_as_base(dependencies, b),
             result = 0;
    bool is_constant = a.from == CM_FROM_RULE && b.from == CM_FROM_RULE;
    bool is_shift = (op == DW_OP_plus && a.from == CM_FROM_RULE) ||
                    ((op == DW_OP_plus || op == DW_OP_minus) && b.from == CM_FROM_RULE);
    dependencies->is_incomplete |= !is_constant && !is_shift;
    if (!cm_expression_calculate(op, left, right, &result))
        cm_cursor_fail(&run->in);
    push(run, !a.from || !b.from ? (cm_value){0}
              : is_constant      ? constant(result)
                                 : cm_on_stack(result));
}

static void jump(machine *run, bool is_taken) {
    int16_t distance = (int16_t)cm_cursor_u16(&run->in);
    if (is_taken && !run->in.failed)
        run->in = cm_cursor_at(run->code, run->code.size - run->in.rest.size + (uint64_t)distance);
}

static uint64_t take_constant(cm_cursor *in, uint8_t op) {
    if (op == DW_OP_constu || op == DW_OP_consts)
        return op == DW_OP_constu ? cm_cursor_varint(in) : (uint64_t)cm_cursor_signed_varint(in);
    size_t width = (size_t)1 << (op - DW_OP_const1u) / 2;
    uint64_t sign = (uint64_t)(op & 1) << (8 * width - 1);
    return (cm_cursor_uint(in, width) ^ sign) - sign;
}

static void run_operation(machine *run, uint8_t op) {
    cm_cursor *in = &run->in;
    cm_value top;
    switch (op) {
    case DW_OP_nop:
        break;
    case CM_OP_SOURCE:
        push(run, cm_operand(run->operands, cm_cursor_u8(in)));
        break;
    case DW_OP_deref:
        push(run, cm_operand_at(run->operands, pop(run)));
        break;
    case DW_OP_drop:
        pop(run);
        break;
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        push(run, peek(run, op == DW_OP_pick ? cm_cursor_u8(in) : op == DW_OP_over));
        break;
    case DW_OP_swap: {
        top = pop(run);
        cm_value second = pop(run);
        push(run, top);
        push(run, second);
        break;
    }
    case DW_OP_neg:
        combine(run, DW_OP_minus, constant(0), pop(run));
        break;
    case DW_OP_not:
        combine(run, DW_OP_xor, constant(UINT64_MAX), pop(run));
        break;
    case DW_OP_plus_uconst:
        combine(run, DW_OP_plus, pop(run), constant(cm_cursor_varint(in)));
        break;
    case DW_OP_skip:
        jump(run, true);
        break;
    case DW_OP_bra:
        run->operands->dependencies->is_incomplete = true;
        jump(run, pop(run).value != 0);
        break;
    default:
        top = pop(run);
        combine(run, op, pop(run), top);
    }
}

cm_value cm_expression_evaluate(const cm_operands *operands, cm_str expression) {
    machine run = {operands, expression, .in = cm_cursor_over(expression)};
    push(&run, operands->assigned[CM_SLOT_CFA]);
    for (int left = MOST_OPERATIONS; run.in.rest.size && left; left--) {
        uint8_t op = cm_cursor_u8(&run.in);
        if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
            push(&run, constant(op - DW_OP_lit0));
        } else if (op >= DW_OP_const1u && op <= DW_OP_consts) {
            push(&run, constant(take_constant(&run.in, op)));
        } else if ((op >= DW_OP_breg0 && op <= DW_OP_breg31) || op == DW_OP_bregx) {
            uint64_t number =
                op == DW_OP_bregx ? cm_cursor_varint(&run.in) : (uint64_t)op - DW_OP_breg0;
            combine(&run, DW_OP_plus,
                    number < CM_REGISTER_COUNT ? operands->own[number] : (cm_value){0},
                    constant((uint64_t)cm_cursor_signed_varint(&run.in)));
        } else {
            run_operation(&run, op);
        }
    }
    cm_value result = pop(&run);
    return run.in.failed || run.in.rest.size ? (cm_value){0} : result;
}
