// Rules on arm64 do not depend on the frame pointer's height, so the stack is not followed.
#include "convert/unwind/instruction.h"

#include "base/cursor.h"

static uint64_t signed_field(uint32_t op, int low, int width) {
    uint64_t sign = (uint64_t)1 << (width - 1);
    return ((op >> low & (2 * sign - 1)) ^ sign) - sign;
}

static cm_instruction branch(cm_flow flow, uint64_t address, uint64_t distance) {
    return (cm_instruction){4, (uint8_t)flow, CM_OPERAND_ADDRESS,
                            .operand = address + 4 * distance};
}

cm_instruction cm_instruction_arm64(cm_str code, uint64_t address) {
    cm_cursor in = cm_cursor_over(code);
    uint32_t op = cm_cursor_u32(&in);
    if ((op & 0x7c000000) == 0x14000000) // b or bl
        return branch(op >> 31 ? CM_FLOW_CALL : CM_FLOW_JUMP, address, signed_field(op, 0, 26));
    if (op >> 24 == 0x54 || (op & 0x7e000000) == 0x34000000) // b.cond, cbz or cbnz
        return branch(CM_FLOW_BRANCH, address, signed_field(op, 5, 19));
    if ((op & 0x7e000000) == 0x36000000) // tbz or tbnz
        return branch(CM_FLOW_BRANCH, address, signed_field(op, 5, 14));
    if ((op & 0xfedff000) == 0xd61f0000) // br or blr, with or without a signature
        return (cm_instruction){4, .flow = op >> 21 & 1 ? CM_FLOW_CALL : CM_FLOW_JUMP};
    return (cm_instruction){4, .flow = op >> 16 == 0xd65f ? CM_FLOW_RETURN : CM_FLOW_NEXT};
}

uint64_t cm_stub_slot_arm64(cm_str code, uint64_t address) {
    address += cm_str_eat(&code, "\x5f\x24\x03\xd5") ? 4 : 0; // bti c
    cm_cursor in = cm_cursor_over(code);
    uint32_t page = cm_cursor_u32(&in), load = cm_cursor_u32(&in);
    // adrp x16, and then ldr x17 from x16
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = signed_field(page, 5, 19) << 2 | (page >> 29 & 3);
    return ((address >> 12) + pages) << 12 | (load >> 10 & 0xfff) * 8;
}
