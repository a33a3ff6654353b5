#include "convert/unwind/readers.h"

enum { SP = 13, LR = 14, PC = 15, CANNOT_UNWIND = 1, FINISH = 0xb0 };

static uint32_t target_of(uint32_t place, uint32_t word) {
    return place + ((word & 0x7fffffff) | (word & 0x40000000) << 1);
}

static void add_bytes_of(cm_buf *out, uint32_t word, int count) {
    while (count--)
        cm_buf_add_char(out, (char)(word >> 8 * count));
}

static bool gather_instructions(const cm_exidx *tables, uint32_t place, uint32_t word,
                                cm_buf *out) {
    cm_cursor in = {0};
    bool has_own_routine = false;
    if (!(word >> 31)) {
        in =
            cm_cursor_at(tables->table, (uint32_t)(target_of(place, word) - tables->table_address));
        word = cm_cursor_u32(&in);
        if ((has_own_routine = !(word >> 31)))
            word = cm_cursor_u32(&in);
    }
    bool is_long = !has_own_routine && word >> 24 != 0x80;
    add_bytes_of(out, word, is_long ? 2 : 3);
    for (uint32_t more = has_own_routine ? word >> 24
                         : is_long       ? word >> 16 & 0xff
                                         : 0;
         more; more--)
        add_bytes_of(out, cm_cursor_u32(&in), 4);
    return !in.failed;
}

static void pop(cm_unwind_rule *rule, unsigned registers) {
    for (int i = 0; i <= PC; i++) {
        if (registers >> i & 1) {
            rule->registers[i] = cm_step_at(rule->cfa, 0);
            rule->cfa.offset += 4;
        }
    }
}

// How far an instruction that pops coprocessor registers moves the stack, or -1.
static int64_t coprocessor_size(uint8_t op, cm_cursor *in) {
    if (op == 0xb3 || op == 0xc6 || op == 0xc8 || op == 0xc9)
        return 8 * ((cm_cursor_u8(in) & 0xf) + 1) + (op == 0xb3 ? 4 : 0);
    if (op == 0xc7)
        return (int64_t)4 * __builtin_popcount(cm_cursor_u8(in));
    if (op >> 3 == 0xb8 >> 3 || op >> 3 == 0xc0 >> 3 || op >> 3 == 0xd0 >> 3)
        return 8 * ((op & 7) + 1) + (op < 0xc0 ? 4 : 0);
    return -1;
}

// While it runs, the rule's CFA is the virtual stack pointer.
static bool run_instruction(cm_unwind_rule *rule, uint8_t op, cm_cursor *in) {
    int64_t size = 0;
    if (op < 0x80) {
        rule->cfa.offset += (int64_t)((op & 0x3f) + 1) * (op & 0x40 ? -4 : 4);
    } else if (op < 0x90) {
        unsigned registers = (op & 0xfU) << 8 | cm_cursor_u8(in);
        pop(rule, registers << 4);
        return registers != 0;
    } else if (op < 0xa0) {
        rule->cfa = cm_step_value(op & 0xf, 0);
        return rule->registers[op & 0xf].kind == CM_STEP_NONE;
    } else if (op < 0xb0) {
        pop(rule, ((2U << (op & 7)) - 1) << 4 | (op & 8 ? 1U << LR : 0));
    } else if (op == 0xb1) {
        pop(rule, cm_cursor_u8(in) & 0xf);
    } else {
        size = op == 0xb2 ? 0x204 + (int64_t)(uint32_t)cm_cursor_varint(in) * 4
                          : coprocessor_size(op, in);
        rule->cfa.offset += size;
    }
    return size >= 0;
}

static bool make_rule(cm_str instructions, cm_unwind_rule *rule) {
    *rule = (cm_unwind_rule){.head.is_for_body = true, .cfa = cm_step_value(SP, 0)};
    cm_cursor in = cm_cursor_over(instructions);
    for (uint8_t op; in.rest.size && (op = cm_cursor_u8(&in)) != FINISH;)
        if (!run_instruction(rule, op, &in))
            return false;
    rule->head.is_interrupt = rule->registers[PC].kind && rule->registers[SP].kind;
    cm_step *saved = &rule->registers[rule->registers[PC].kind ? PC : LR];
    rule->return_address = saved->kind ? *saved : cm_step_value(LR, 0);
    saved->kind = CM_STEP_NONE;
    return !in.failed;
}

void cm_exidx_read(const cm_exidx *tables, cm_unwind_builder *builder) {
    CM_SCOPED(cm_buf) instructions = {0};
    uint32_t place = tables->index_address;
    for (cm_cursor in = cm_cursor_over(tables->index); in.rest.size >= 8; place += 8) {
        uint64_t start = target_of(place, cm_cursor_u32(&in)) & ~1U;
        uint32_t word = cm_cursor_u32(&in);
        cm_cursor next = in;
        uint64_t end =
            in.rest.size >= 8 ? target_of(place + 8, cm_cursor_u32(&next)) & ~1U : UINT64_MAX;
        const cm_address_range *code = cm_code_map_find(tables->code, start);
        cm_unwind_rule rule;
        instructions.size = 0;
        if (code && word != CANNOT_UNWIND &&
            gather_instructions(tables, place + 4, word, &instructions) &&
            make_rule(cm_buf_str(&instructions), &rule))
            cm_unwind_builder_add(builder, start - tables->code->base,
                                  CM_MIN(end, code->end) - tables->code->base, &rule);
    }
    cm_unwind_builder_settle(builder);
}
