#include "convert/unwind/readers.h"

enum {
    X19 = 19,
    FP = 29,
    LR = 30,
    SP = 31,
    NONE = CM_NO_REGISTER,
    MOST_INSTRUCTIONS = 64,
    LARGEST_SUB = 4080
};

// One instruction of the prologue, as far as the stack and the integer registers go.
typedef struct {
    uint8_t first, second; // The registers that it stores, or NONE.
    int64_t offset;        // Where, from the stack pointer.
    int64_t allocated;
    enum { PLAIN, SETS_FP, STORES_NEXT_PAIR, HOLDS_CONTEXT, HOLDS_MACHINE_FRAME } kind;
} instruction;

typedef struct {
    instruction items[MOST_INSTRUCTIONS]; // The last to run comes first.
    size_t count, own_count;              // The rest ran before this part of the function.
} prologue;

static instruction allocates(int64_t size) { return (instruction){NONE, NONE, .allocated = size}; }

static instruction stores(unsigned first, unsigned second, int64_t offset, bool moves_sp) {
    return (instruction){(uint8_t)first, (uint8_t)second, moves_sp ? 0 : offset,
                         moves_sp ? offset : 0, PLAIN};
}

static instruction decode_store(uint8_t op, uint8_t next) {
    unsigned both = (unsigned)op << 8 | next, number = X19 + (both >> 6 & 0xf);
    int64_t offset = (int64_t)(next & 0x3f) * 8, short_offset = (int64_t)(next & 0x1f) * 8;
    if (op < 0xc8)
        return allocates((int64_t)(both & 0x7ff) * 16);
    if (op < 0xd0)
        return stores(number, number + 1, offset + (op & 4 ? 8 : 0), op & 4);
    if (op < 0xd4)
        return stores(number, NONE, offset, false);
    if (op < 0xd6)
        return stores(X19 + (both >> 5 & 0xf), NONE, short_offset + 8, true);
    if (op < 0xd8)
        return stores(X19 + 2 * (both >> 6 & 7), LR, offset, false);
    return allocates(op == 0xde ? short_offset + 8 : op >> 1 == 0xda >> 1 ? offset + 8 : 0);
}

static instruction decode_any_store(cm_cursor *in) {
    uint8_t which = cm_cursor_u8(in), where = cm_cursor_u8(in);
    bool is_pair = which & 0x40, moves_sp = which & 0x20, is_integer = where >> 6 == 0;
    int64_t offset =
        (int64_t)((where & 0x3f) + moves_sp) * (is_pair || moves_sp || where >> 6 == 2 ? 16 : 8);
    return stores(is_integer ? which & 0x1fU : NONE,
                  is_integer && is_pair ? (which & 0x1fU) + 1 : NONE, offset, moves_sp);
}

static instruction decode(uint8_t op, cm_cursor *in) {
    if (op < 0x20)
        return allocates((int64_t)op * 16);
    if (op < 0x40)
        return stores(X19, X19 + 1, (int64_t)(op & 0x1f) * 8, true);
    if (op < 0xc0)
        return stores(FP, LR, (int64_t)((op & 0x3f) + (op >> 7)) * 8, op >> 7);
    if (op < 0xdf)
        return decode_store(op, cm_cursor_u8(in));
    switch (op) {
    case 0xe0:
        return allocates((int64_t)cm_cursor_uint(in, 3) * 16);
    case 0xe1:
    case 0xe2:
        return (instruction){NONE, NONE, op == 0xe2 ? (int64_t)cm_cursor_u8(in) * 8 : 0,
                             .kind = SETS_FP};
    case 0xe6:
        return (instruction){NONE, NONE, .kind = STORES_NEXT_PAIR};
    case 0xe7:
        return decode_any_store(in);
    case 0xe9:
        return (instruction){NONE, NONE, .kind = HOLDS_MACHINE_FRAME};
    case 0xea:
        return (instruction){NONE, NONE, .kind = HOLDS_CONTEXT};
    case 0xe3: // A nop, "not unwound to a call", and the signing of the return address.
    case 0xec:
    case 0xfc:
        break;
    default:
        cm_cursor_fail(in);
    }
    return allocates(0);
}

static void resolve_next_pairs(prologue *code) {
    for (size_t i = code->count; i-- > 1;) {
        const instruction *before = &code->items[i];
        if (code->items[i - 1].kind == STORES_NEXT_PAIR && before->second + 2 < FP)
            code->items[i - 1] =
                stores(before->first + 2U, before->second + 2U, before->offset + 16, false);
    }
}

// Returns the function's size, or 0.
static uint32_t read_record(cm_cursor in, prologue *code) {
    enum { END = 0xe4, END_OF_OWN = 0xe5 };
    uint32_t head = cm_cursor_u32(&in), counts = head >> 22 ? 0 : cm_cursor_u32(&in);
    uint64_t epilogues = (head >> 22 & 0x1f) | (counts & 0xffff),
             words = head >> 27 | (counts >> 16 & 0xff);
    cm_cursor_take(&in, head >> 21 & 1 ? 0 : 4 * epilogues);
    cm_cursor codes = cm_cursor_split(&in, 4 * words);
    codes.big_endian = true;
    code->own_count = SIZE_MAX;
    for (uint8_t op; codes.rest.size && (op = cm_cursor_u8(&codes)) != END;) {
        if (code->count == MOST_INSTRUCTIONS)
            return 0;
        if (op == END_OF_OWN)
            code->own_count = CM_MIN(code->own_count, code->count);
        else
            code->items[code->count++] = decode(op, &codes);
        if (op == 0xe9 || op == 0xea) // These describe the stack, and no instruction.
            code->own_count = 0;
    }
    code->own_count = CM_MIN(code->own_count, code->count);
    resolve_next_pairs(code);
    return codes.failed ? 0 : 4 * (head & 0x3ffff);
}

static void add_first(prologue *code, instruction added) {
    memmove(code->items + 1, code->items, code->count++ * sizeof added);
    code->items[0] = added;
}

// A packed entry stands for the one prologue that the ABI allows with its numbers.
static uint32_t unpack(uint32_t entry, prologue *code) {
    enum { STORES_LR = 1, SIGNED_RECORD = 2, FRAGMENT = 2 };
    unsigned floats = entry >> 13 & 7, own = entry >> 16 & 0xf, chain = entry >> 21 & 3;
    unsigned integers = own + (chain == STORES_LR), homed = entry >> 20 & 1 ? 8 : 0;
    floats += floats > 0;
    int64_t saved = (8 * (integers + floats + homed) + 15) & ~15U,
            locals = (int64_t)(entry >> 23) * 16 - saved;
    if (chain == SIGNED_RECORD)
        add_first(code, allocates(0));
    size_t first_store = code->count;
    for (unsigned i = 0; i < integers; i += 2)
        add_first(code, stores(i < own ? X19 + i : LR,
                               i + 1 < own        ? X19 + i + 1
                               : i + 1 < integers ? LR
                                                  : NONE,
                               (int64_t)8 * i, false));
    for (unsigned i = 0; i < (floats + 1) / 2 + homed / 2; i++)
        add_first(code, allocates(0));
    if (code->count > first_store)
        code->items[code->count - 1 - first_store].allocated = saved;
    bool has_record = chain >= SIGNED_RECORD, is_small = has_record && locals <= 512;
    if (locals > LARGEST_SUB)
        add_first(code, allocates(LARGEST_SUB));
    if (locals > 0 && !is_small)
        add_first(code, allocates(locals > LARGEST_SUB ? locals - LARGEST_SUB : locals));
    if (has_record) {
        add_first(code, stores(FP, LR, is_small ? locals : 0, true));
        add_first(code, (instruction){NONE, NONE, .kind = SETS_FP});
    }
    code->own_count = (entry & 3) == FRAGMENT ? 0 : code->count;
    return 4 * (entry >> 2 & 0x7ff);
}

// While it runs, the rule's CFA is the stack pointer.
static void undo(const instruction *each, cm_unwind_rule *rule) {
    cm_step *sp = &rule->cfa;
    if (each->kind == SETS_FP)
        *sp = cm_step_value(FP, -each->offset);
    if (each->kind == HOLDS_CONTEXT || each->kind == HOLDS_MACHINE_FRAME) {
        int first =
            each->kind == HOLDS_CONTEXT ? -1 : SP; // The register that the first word is for.
        for (int i = CM_MAX(first, 0); i <= SP; i++)
            rule->registers[i] = cm_step_at(*sp, (int64_t)8 * (i - first));
        rule->return_address = cm_step_at(rule->registers[SP], 8);
        rule->head.is_interrupt = true;
    }
    if (each->first < SP)
        rule->registers[each->first] = cm_step_at(*sp, each->offset);
    if (each->second < SP)
        rule->registers[each->second] = cm_step_at(*sp, each->offset + 8);
    sp->offset += each->allocated;
}

static cm_unwind_rule make_rule(const prologue *code, size_t done) {
    cm_unwind_rule rule = {.cfa = cm_step_value(SP, 0)};
    for (size_t i = code->own_count - done; i < code->count; i++)
        undo(&code->items[i], &rule);
    if (!rule.head.is_interrupt) {
        rule.return_address = rule.registers[LR].kind ? rule.registers[LR] : cm_step_value(LR, 0);
        rule.registers[LR].kind = CM_STEP_NONE;
    }
    return rule;
}

void cm_pe_unwind_read_arm64(const cm_pe_unwind *data, cm_unwind_builder *builder) {
    for (cm_cursor in = cm_cursor_over(data->table); in.rest.size >= 8;) {
        uint64_t start = cm_cursor_u32(&in);
        uint32_t entry = cm_cursor_u32(&in);
        prologue code = {0};
        uint64_t end = start + (entry & 3 ? unpack(entry, &code)
                                          : read_record(data->at(data->image, entry), &code));
        for (size_t done = 0; done <= code.own_count && start < end; done++, start += 4) {
            cm_unwind_rule rule = make_rule(&code, done);
            cm_unwind_builder_add(builder, start, done < code.own_count ? start + 4 : end, &rule);
        }
    }
    cm_unwind_builder_settle(builder);
}
