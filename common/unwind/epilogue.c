// Windows's and Apple's rules describe no epilogues, and a smashed return address crashes in one.
// An epilogue only restores registers and returns, so the walker runs what is left of it.
#include "unwind/steps.h"

typedef enum { NOT_AN_EPILOGUE, GOES_ON, RETURNS } progress;

static progress run_x86_64(const cm_thread_context *thread, cm_cursor *code,
                           cm_frame_state *state) {
    enum { HIGH_REGISTER = 0x41, REPEAT = 0xf3, POP = 0x58, RET = 0xc3 };
    static const uint8_t dwarf_number[8] = {0, 2, 1, 3, 7, 6, 4, 5};
    uint8_t first = cm_cursor_u8(code);
    uint8_t op = first == HIGH_REGISTER || first == REPEAT ? cm_cursor_u8(code) : first;
    if ((op & ~7) != POP)
        return op == RET ? RETURNS : NOT_AN_EPILOGUE;
    state->slots[first == HIGH_REGISTER ? 8 + (op & 7) : dwarf_number[op & 7]] =
        cm_thread_context_word(thread, state->sp);
    state->sp += 8;
    return GOES_ON;
}

static progress run_arm64(const cm_thread_context *thread, cm_cursor *code, cm_frame_state *state) {
    uint32_t op = cm_cursor_u32(code), immediate = op >> 10 & 0xfff;
    if (op == 0xd65f03c0 || (op & ~0x400U) == 0xd65f0bff) // ret, retaa or retab
        return RETURNS;
    if ((op & ~0x40U) == 0xd50323bf) // autiasp or autibsp
        return GOES_ON;
    if ((op & 0xff8003ff) == 0x910003ff) { // add sp, sp, #n
        state->sp += (uint64_t)immediate << (op >> 22 & 1 ? 12 : 0);
        return GOES_ON;
    }
    // What is left is ldp or ldr, of x or d registers, from [sp, #n] or from [sp], #n.
    bool is_float = op >> 26 & 1;
    bool is_pair = (op & 0xfe4003e0) == (is_float ? 0x6c4003e0 : 0xa84003e0);
    bool moves_sp = is_pair ? (op >> 23 & 3) == 1 : (op & 0xfbe00fe0) == 0xf84007e0;
    if (!moves_sp && (is_pair ? (op >> 23 & 3) != 2 : (op & 0xfbc003e0) != 0xf94003e0))
        return NOT_AN_EPILOGUE;
    uint64_t offset = is_pair ? 8 * (op >> 15 & 0x3f) : moves_sp ? op >> 12 & 0xff : 8 * immediate;
    uint64_t at = state->sp + (moves_sp ? 0 : offset);
    if (!is_float)
        state->slots[op & 31] = cm_thread_context_word(thread, at);
    if (!is_float && is_pair)
        state->slots[op >> 10 & 31] = cm_thread_context_word(thread, at + 8);
    state->sp += moves_sp ? offset : 0;
    return GOES_ON;
}

cm_caller cm_step_from_epilogue(const cm_walker *walker, const cm_frame_state *frame,
                                cm_frame_state *caller) {
    const cm_thread_context *thread = walker->thread;
    cm_cursor code = cm_cursor_over(cm_thread_context_next_code(thread));
    cm_frame_state state = *frame;
    progress run = GOES_ON;
    while (run == GOES_ON)
        run = (thread->dump->arch == CM_ARCH_ARM64 ? run_arm64 : run_x86_64)(thread, &code, &state);
    if (run != RETURNS)
        return CM_CALLER_UNKNOWN;
    (void)cm_step_from_leaf(walker, &state,
                            caller); // A smashed address is the caller all the same.
    return caller->pc.kind == CM_WORD_UNKNOWN ? CM_CALLER_UNKNOWN
           : caller->pc.kind == CM_WORD_ZERO  ? CM_CALLER_NONE
                                              : CM_CALLER_FOUND;
}
