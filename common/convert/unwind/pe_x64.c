#include "convert/unwind/readers.h"

enum {
    PUSH,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME,
    SAVE,
    SAVE_FAR,
    EPILOGUE,
    SPARE,
    SAVE_XMM,
    SAVE_XMM_FAR,
    MACHINE_FRAME
};
enum { RSP = 7, HAS_PARENT = 4, LONGEST_CHAIN = 32, ENTRY_SIZE = 12, PAST_PROLOGUE = 256 };

static const uint8_t dwarf_number[16] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

typedef struct {
    uint8_t version, frame_register;
    int64_t frame_offset;
    cm_cursor codes;
    uint32_t parent; // Of a function that was split, or 0.
} unwind_info;

// One instruction of the prologue.
typedef struct {
    uint8_t ends_at, op, operand;
    int64_t amount;
} code;

static unwind_info read_info(const cm_pe_unwind *data, uint32_t address) {
    if (address & 1) { // It shares another function's entry.
        cm_cursor other = data->at(data->image, (uint64_t)address - 1 + 8);
        address = cm_cursor_u32(&other);
    }
    cm_cursor in = data->at(data->image, address);
    uint32_t head = cm_cursor_u32(&in);
    uint64_t count = head >> 16 & 0xff;
    unwind_info info = {.version = head & 7,
                        .frame_register = dwarf_number[head >> 24 & 0xf],
                        .frame_offset = (int64_t)(head >> 28) * 16,
                        .codes = cm_cursor_split(&in, 2 * count)};
    if (head >> 3 & HAS_PARENT) {
        cm_cursor_take(&in, 2 * (count & 1) + 8);
        info.parent = cm_cursor_u32(&in);
    }
    return info;
}

static bool take_code(unwind_info *info, code *next) {
    cm_cursor *in = &info->codes;
    if (!in->rest.size)
        return false;
    uint16_t both = cm_cursor_u16(in);
    *next = (code){(uint8_t)both, (uint8_t)(both >> 8 & 0xf), (uint8_t)(both >> 12), 0};
    uint8_t op = next->op;
    if (op == ALLOCATE_SMALL)
        next->amount = 8 * ((int64_t)next->operand + 1);
    else if (op == SAVE_FAR || op == SAVE_XMM_FAR || op == SPARE ||
             (op == ALLOCATE_LARGE && next->operand))
        next->amount = cm_cursor_u32(in);
    else if (op == ALLOCATE_LARGE || op == SAVE || op == SAVE_XMM ||
             (op == EPILOGUE && info->version == 1))
        next->amount = 8 * (int64_t)cm_cursor_u16(in);
    return !in->failed;
}

// What saved registers' offsets count from. After `alloca`, only the frame register still knows.
static cm_step frame_base(unwind_info info, unsigned done, cm_step sp) {
    bool is_set = info.parent && info.frame_register;
    for (code each; take_code(&info, &each);)
        is_set |= each.op == SET_FRAME && each.ends_at <= done;
    return is_set ? cm_step_value(info.frame_register, -info.frame_offset) : sp;
}

// While it runs, the rule's CFA is the stack pointer.
static void undo(const code *each, cm_step base, cm_unwind_rule *rule) {
    cm_step *sp = &rule->cfa, *saved = &rule->registers[dwarf_number[each->operand]];
    if (each->op == PUSH) {
        *saved = cm_step_at(*sp, 0);
        sp->offset += 8;
    } else if (each->op == ALLOCATE_SMALL || each->op == ALLOCATE_LARGE) {
        sp->offset += each->amount;
    } else if (each->op == SET_FRAME) {
        *sp = base;
    } else if (each->op == SAVE || each->op == SAVE_FAR) {
        *saved = cm_step_at(base, each->amount);
    } else if (each->op == MACHINE_FRAME) {
        sp->offset += each->operand ? 8 : 0;
        rule->registers[RSP] = cm_step_at(*sp, 24);
        rule->head.is_interrupt = true;
    }
}

static bool make_rule(const cm_pe_unwind *data, unwind_info info, unsigned done,
                      cm_unwind_rule *rule) {
    *rule = (cm_unwind_rule){.cfa = cm_step_value(RSP, 0)};
    for (int links = 0;; links++, done = PAST_PROLOGUE, info = read_info(data, info.parent)) {
        cm_step base = frame_base(info, done, rule->cfa);
        for (code each; take_code(&info, &each);)
            if (each.ends_at <= done)
                undo(&each, base, rule);
        if (info.codes.failed || !info.version || links == LONGEST_CHAIN)
            return false;
        if (!info.parent)
            break;
    }
    rule->return_address = cm_step_at(rule->cfa, 0);
    rule->cfa.offset += 8;
    return true;
}

// Where the prologue's next instruction ends.
static unsigned next_stage(unwind_info info, unsigned done) {
    unsigned next = PAST_PROLOGUE;
    for (code each; take_code(&info, &each);)
        if (each.op != EPILOGUE && each.ends_at > done)
            next = CM_MIN(next, each.ends_at);
    return next;
}

void cm_pe_unwind_read_x64(const cm_pe_unwind *data, cm_unwind_builder *builder) {
    for (cm_cursor in = cm_cursor_over(data->table); in.rest.size >= ENTRY_SIZE;) {
        uint64_t start = cm_cursor_u32(&in), end = cm_cursor_u32(&in);
        uint32_t address = cm_cursor_u32(&in);
        unwind_info info = read_info(data, address);
        cm_unwind_rule rule;
        for (unsigned done = 0, next = 0; next < PAST_PROLOGUE && start + done < end; done = next) {
            next = address & 1 ? PAST_PROLOGUE : next_stage(info, done);
            if (make_rule(data, info, address & 1 ? PAST_PROLOGUE : done, &rule))
                cm_unwind_builder_add(builder, start + done,
                                      next < PAST_PROLOGUE ? CM_MIN(start + next, end) : end,
                                      &rule);
        }
    }
    cm_unwind_builder_settle(builder);
}
