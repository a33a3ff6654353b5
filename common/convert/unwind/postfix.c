#include "convert/unwind/postfix.h"

#include <dwarf.h>

enum { DEEPEST = 16 };

static bool read_constant(cm_str word, cm_step *constant) {
    bool is_negative = cm_str_eat(&word, "-");
    uint64_t value;
    if (!cm_str_to_decimal(word, &value))
        return false;
    *constant = cm_step_value(CM_NO_REGISTER, (int64_t)(is_negative ? -value : value));
    return true;
}

static void add_operand(const cm_step *operand, cm_buf *out) {
    bool is_constant = operand->source == CM_NO_REGISTER;
    cm_buf_add_char(out, (char)(is_constant ? DW_OP_consts : CM_OP_SOURCE));
    if (is_constant)
        cm_unwind_rule_add_number(out, operand->offset);
    else
        cm_buf_add_char(out, (char)operand->source);
}

// Most expressions are a source and an offset, or the word there. The walker knows more of those.
static void simplify(cm_step *left, char sign, const cm_step *right) {
    if (left->kind == CM_STEP_VALUE && right->kind == CM_STEP_VALUE &&
        right->source == CM_NO_REGISTER && (sign == '+' || sign == '-'))
        left->offset = (int64_t)((uint64_t)left->offset + (sign == '+' ? (uint64_t)right->offset
                                                                       : -(uint64_t)right->offset));
    else
        left->kind = CM_STEP_EXPRESSION;
}

cm_step cm_postfix_compile(cm_str text, cm_postfix_names names, void *context, cm_buf *scratch) {
    static const char signs[] = "+-*/%@";
    static const uint8_t operations[] = {DW_OP_plus, DW_OP_minus, DW_OP_mul,
                                         DW_OP_div,  DW_OP_mod,   DW_OP_and};
    cm_step stack[DEEPEST];
    size_t depth = 0;
    scratch->size = 0;
    for (cm_str word; (word = cm_str_next_word(&text)).size;) {
        char sign = (char)(word.size == 1 ? word.data[0] : '\0');
        if (sign == '^' && depth) {
            cm_buf_add_char(scratch, DW_OP_deref);
            stack[depth - 1].kind =
                stack[depth - 1].kind == CM_STEP_VALUE ? CM_STEP_AT : CM_STEP_EXPRESSION;
        } else if (cm_is_one_of(sign, signs) && depth >= 2) {
            if (sign == '@') // It aligns downwards, to a power of two.
                cm_buf_add_char(scratch, DW_OP_neg);
            cm_buf_add_char(scratch, (char)operations[strchr(signs, sign) - signs]);
            depth--;
            simplify(&stack[depth - 1], sign, &stack[depth]);
        } else if (depth < DEEPEST &&
                   (read_constant(word, &stack[depth]) || names(word, &stack[depth], context))) {
            add_operand(&stack[depth++], scratch);
        } else {
            return (cm_step){0};
        }
    }
    if (depth != 1)
        return (cm_step){0};
    if (stack[0].kind == CM_STEP_EXPRESSION || stack[0].source == CM_NO_REGISTER)
        return (cm_step){CM_STEP_EXPRESSION, .expression = cm_buf_str(scratch)};
    return stack[0];
}
