// A full disassembler would take several times as long as the rest of a stripped file's conversion.
#include "convert/unwind/instruction.h"

#include <endian.h>

#include "base/memory.h"

// What follows each opcode. m: a ModRM byte. b, w, e, d, q: 1, 2, 3, 4 or 8 bytes. z: 2 or 4, and
// v: 2, 4 or 8, by the operand's size. B, Z: a ModRM byte and then b or z. g: that only for `test`.
// p marks a prefix, and x an escape to another map.
static const char one_byte[] = "mmmmbz..mmmmbz.x"
                               "mmmmbz..mmmmbz.."
                               "mmmmbzp.mmmmbzp."
                               "mmmmbzp.mmmmbzp."
                               "pppppppppppppppp"
                               "................"
                               "..xmppppzZbB...."
                               "bbbbbbbbbbbbbbbb"
                               "BZBBmmmmmmmmmmmm"
                               "................"
                               "qqqq....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "BBw.xxBZe.w..b.."
                               "mmmm....mmmmmmmm"
                               "bbbbbbbbdd.b...."
                               "p.pp..gg......mm";
static const char two_byte[] = "mmmm.........m.B"
                               "mmmmmmmmmmmmmmmm"
                               "mmmm....mmmmmmmm"
                               "................"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "BBBBmmm.mmmmmmmm"
                               "dddddddddddddddd"
                               "mmmmmmmmmmmmmmmm"
                               "...mBmmm...mBmmm"
                               "mmmmmmmmmmBmmmmm"
                               "mmBmBBBm........"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm";

enum { MOST_PREFIXES = 14, READ_AHEAD = 40, WIDE = 8, HIGH_REG = 4, HIGH_RM = 1, RSP = 4, RBP = 5 };

typedef struct {
    const uint8_t *at;
    uint8_t rex, map, opcode, modrm;
    bool is_narrow;
    int64_t displacement, immediate;
} fields;

static int64_t take_signed(fields *from, size_t size) {
    uint64_t bytes;
    memcpy(&bytes, from->at, sizeof bytes);
    from->at += size;
    return size ? (int64_t)(le64toh(bytes) << (64 - 8 * size)) >> (64 - 8 * size) : 0;
}

// Returns the opcode's letter.
static char take_opcode(fields *from) {
    for (int i = 0; i < MOST_PREFIXES && one_byte[*from->at] == 'p'; i++, from->at++) {
        from->is_narrow |= *from->at == 0x66;
        from->rex = *from->at >> 4 == 4 ? *from->at : 0;
    }
    uint8_t first = from->opcode = *from->at++;
    if (one_byte[first] != 'x')
        return one_byte[first];
    if (first == 0x0f) {
        from->map = *from->at == 0x38 ? 2 : *from->at == 0x3a ? 3 : 1;
        from->at += from->map > 1;
    } else { // VEX or EVEX
        from->map = first == 0xc5 ? 1 : CM_MAX(*from->at & 7, 1);
        from->at += first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3;
    }
    from->opcode = *from->at++;
    return (char)(from->map == 1 ? two_byte[from->opcode] : from->map == 3 ? 'B' : 'm');
}

static void take_modrm(fields *from) {
    from->modrm = *from->at++;
    int mode = from->modrm >> 6, base = from->modrm & 7;
    if (mode != 3 && base == RSP)
        base = *from->at++ & 7;
    from->displacement = take_signed(from, mode == 1                             ? 1
                                           : mode == 2 || (!mode && base == RBP) ? 4
                                                                                 : 0);
}

static void take_operands(fields *from, char letter) {
    static const uint8_t fixed[128] = {
        ['b'] = 1, ['B'] = 1, ['w'] = 2, ['e'] = 3, ['d'] = 4, ['q'] = 8};
    if (letter == 'm' || letter == 'B' || letter == 'Z' || letter == 'g')
        take_modrm(from);
    if (letter == 'g' && (from->modrm >> 3 & 7) < 2)
        letter = from->opcode & 1 ? 'z' : 'b';
    size_t size = fixed[(uint8_t)letter];
    if (letter == 'z' || letter == 'Z' || letter == 'v')
        size = from->rex & WIDE ? (letter == 'v' ? 8 : 4) : from->is_narrow ? 2 : 4;
    from->immediate = take_signed(from, size);
}

static void set_operand(cm_instruction *out, cm_operand_kind kind, uint64_t base, int64_t offset) {
    out->operand_kind = (uint8_t)kind;
    out->operand = base + (uint64_t)offset;
}

static void find_flow(const fields *from, uint64_t next, cm_instruction *out) {
    uint8_t op = from->opcode, digit = from->modrm >> 3 & 7;
    bool is_relative = (from->modrm & 0xc7) == RBP;
    if (from->map ? from->map == 1 && op >> 4 == 8
                  : op >> 4 == 7 || op == 0xe8 || op == 0xe9 || op == 0xeb) {
        out->flow = op == 0xe8 ? CM_FLOW_CALL : op > 0xe8 ? CM_FLOW_JUMP : CM_FLOW_BRANCH;
        set_operand(out, CM_OPERAND_ADDRESS, next, from->immediate);
    } else if (from->map) {
        return;
    } else if (op == 0xff && (digit == 2 || digit == 4)) {
        out->flow = digit == 2 ? CM_FLOW_CALL : CM_FLOW_JUMP;
        set_operand(out, is_relative ? CM_OPERAND_SLOT : CM_OPERAND_NONE, next, from->displacement);
    } else if (op == 0xc2 || op == 0xc3) {
        out->flow = CM_FLOW_RETURN;
    } else if ((op == 0x8d || op == 0x8b) && is_relative) { // lea or mov
        set_operand(out, op == 0x8d ? CM_OPERAND_ADDRESS : CM_OPERAND_SLOT, next,
                    from->displacement);
    } else if (op == 0x68 || op == 0xc7 || op >> 3 == 0x17) { // push or mov of a number
        set_operand(out, CM_OPERAND_ADDRESS, 0, from->immediate);
    }
}

static int reg_of(const fields *from) {
    return (from->modrm >> 3 & 7) | (from->rex & HIGH_REG ? 8 : 0);
}

// -1 for memory.
static int rm_of(const fields *from) {
    return from->modrm >> 6 == 3 ? (from->modrm & 7) | (from->rex & HIGH_RM ? 8 : 0) : -1;
}

// Only these instructions give a register a function's address.
static int find_pointer(const fields *from) {
    uint8_t op = from->opcode;
    if (from->map)
        return from->map == 1 && op >> 4 == 4 ? reg_of(from) : -1; // cmov
    if (op >> 3 == 0x17 || op >> 3 == 0x0b)                        // mov of a number, or pop
        return (op & 7) | (from->rex & HIGH_RM ? 8 : 0);
    if (op == 0x8b || op == 0x8d)
        return reg_of(from);
    return op == 0x89 || op == 0xc7 || op == 0xff ? rm_of(from) : -1;
}

static void find_stack_effect(const fields *from, cm_instruction *out) {
    enum { ADD = 0, SUB = 5, PUSH = 6, CMP = 7 };
    uint8_t op = from->opcode, digit = from->modrm >> 3 & 7;
    int reg = reg_of(from), rm = rm_of(from);
    int64_t growth = 0;
    if (op >> 3 == 0x0a || op == 0x68 || op == 0x6a || (op == 0xff && digit == PUSH)) {
        growth = 8;
    } else if (op >> 3 == 0x0b || op == 0xc9) { // pop or leave
        out->stack = CM_STACK_CHANGES;
    } else if (!(from->rex & WIDE)) {
        return;
    } else if ((op == 0x89 && rm == RBP && reg == RSP) || (op == 0x8b && reg == RBP && rm == RSP)) {
        out->stack = CM_STACK_SETS_FP;
    } else if ((op == 0x81 || op == 0x83) && rm == RSP && digit != CMP) {
        growth = digit == SUB ? from->immediate : digit == ADD ? -from->immediate : 0;
        out->stack = CM_STACK_CHANGES;
    } else if (op == 0x01 || op == 0x21 || op == 0x29 || op == 0x89) { // add, and, sub or mov
        out->stack = rm == RSP ? CM_STACK_CHANGES : CM_STACK_KEPT;
    } else if (op == 0x03 || op == 0x23 || op == 0x2b || op == 0x8b || op == 0x8d) {
        out->stack = reg == RSP ? CM_STACK_CHANGES : CM_STACK_KEPT;
    }
    if (growth > 0) {
        out->stack = CM_STACK_GROWS;
        out->growth = (uint32_t)growth;
    }
}

cm_instruction cm_instruction_x86_64(cm_str code, uint64_t address) {
    uint8_t padded[READ_AHEAD];
    const uint8_t *start = (const uint8_t *)code.data;
    if (code.size < sizeof padded) {
        start = memset(padded, 0, sizeof padded);
        if (code.size)
            memcpy(padded, code.data, code.size);
    }
    fields from = {.at = start};
    take_operands(&from, take_opcode(&from));
    cm_instruction out = {.size = (uint8_t)(from.at - start),
                          .pointer = (uint8_t)(find_pointer(&from) + 1)};
    find_flow(&from, address + out.size, &out);
    if (!from.map)
        find_stack_effect(&from, &out);
    return out;
}

uint64_t cm_stub_slot_x86_64(cm_str code, uint64_t address) {
    size_t at = cm_str_starts(code, "\xf3\x0f\x1e\xfa") ? 4 : 0;    // endbr64
    at += cm_str_starts(cm_str_skip(code, at), "\x41\xbb") ? 6 : 0; // mold's mov to r11d
    if (at >= code.size || !cm_is_one_of(code.data[at], "\xff\xf2\x48"))
        return 0;
    cm_instruction jump = cm_instruction_x86_64(cm_str_skip(code, at), address + at);
    return jump.flow == CM_FLOW_JUMP && jump.operand_kind == CM_OPERAND_SLOT ? jump.operand : 0;
}
