#include "symmap/unwind_rule.h"

static bool has_expression(const cm_step *step) {
    return step->kind == CM_STEP_EXPRESSION || step->kind == CM_STEP_AT_EXPRESSION;
}

void cm_unwind_rule_add_number(cm_buf *out, int64_t value) {
    for (; value < -64 || value > 63; value >>= 7)
        cm_buf_add_char(out, (char)(value | 0x80));
    cm_buf_add_char(out, (char)(value & 0x7f));
}

void cm_unwind_rule_add_head(cm_buf *out, cm_unwind_rule_head head) {
    cm_buf_add_varint(out, head.parameter_size << 2 | (uint64_t)head.is_for_body << 1 |
                               head.is_interrupt);
}

void cm_unwind_rule_add_step(cm_buf *out, uint8_t target, const cm_step *step) {
    cm_buf_add_char(out, (char)target);
    cm_buf_add_char(out, (char)step->kind);
    if (has_expression(step)) {
        cm_buf_add_sized(out, step->expression);
    } else if (step->kind != CM_STEP_UNDEFINED) {
        cm_buf_add_char(out, (char)step->source);
        cm_unwind_rule_add_number(out, step->offset);
    }
}

void cm_unwind_rule_encode(const cm_unwind_rule *rule, cm_buf *out) {
    cm_unwind_rule_add_head(out, rule->head);
    cm_unwind_rule_add_step(out, CM_SLOT_CFA, &rule->cfa);
    cm_unwind_rule_add_step(out, CM_SLOT_RETURN, &rule->return_address);
    for (int i = 0; i < CM_REGISTER_COUNT; i++)
        if (rule->registers[i].kind != CM_STEP_NONE)
            cm_unwind_rule_add_step(out, (uint8_t)i, &rule->registers[i]);
}

bool cm_unwind_rule_take_step(cm_cursor *in, uint8_t *target, cm_step *step) {
    if (!in->rest.size)
        return false;
    *target = cm_cursor_u8(in);
    *step = (cm_step){.kind = cm_cursor_u8(in)};
    if (has_expression(step)) {
        step->expression = cm_cursor_sized(in);
    } else if (step->kind != CM_STEP_UNDEFINED) {
        step->source = cm_cursor_u8(in);
        step->offset = cm_cursor_signed_varint(in);
    }
    return !in->failed && *target < CM_SLOT_COUNT;
}
