#include "report/dump/context.h"

#include "base/cursor.h"

enum { X = CM_NO_REGISTER };

typedef struct {
    size_t offset, count;
    const uint8_t *numbers; // Of each word's register. NULL where they count up from 0.
} layout;

static cm_registers read_words(cm_arch arch, cm_str bytes, const layout *words) {
    cm_registers registers = {0};
    cm_cursor in = cm_cursor_at(bytes, words->offset);
    for (size_t i = 0; i < words->count; i++) {
        size_t number = words->numbers ? words->numbers[i] : i;
        uint64_t value = cm_cursor_uint(&in, cm_cpu_of(arch)->word);
        if (number != X) {
            registers.values[number] = value;
            registers.known |= (uint64_t)1 << number;
        }
    }
    return in.failed ? (cm_registers){0} : registers;
}

cm_registers cm_context_read(cm_arch arch, cm_str context) {
    static const uint8_t x86[] = {7, 6, 3, 2, 1, 0, 5, 8, X, X, 4};
    static const uint8_t x86_64[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    // Microsoft's arm64 context and Breakpad's older one agree on these words.
    static const layout layouts[] = {[CM_ARCH_X86] = {156, sizeof x86, x86},
                                     [CM_ARCH_X86_64] = {120, sizeof x86_64, x86_64},
                                     [CM_ARCH_ARM] = {4, 16, NULL},
                                     [CM_ARCH_ARM64] = {8, 33, NULL}};
    return read_words(arch, context, &layouts[arch]);
}

cm_arch cm_context_arch(cm_str context) {
    enum { X86_64_SIZE = 1232, X86_64_FLAGS_AT = 48 };
    cm_cursor in = cm_cursor_over(context), wide = cm_cursor_at(context, X86_64_FLAGS_AT);
    if (context.size >= X86_64_SIZE && cm_cursor_u32(&wide) >> 16 == 0x10)
        return CM_ARCH_X86_64;
    uint32_t cpu = cm_cursor_u32(&in) >> 16;
    return cpu == 1                       ? CM_ARCH_X86
           : cpu == 0x4000 || cpu == 0x20 ? CM_ARCH_ARM
           : cpu == 0x8000 || cpu == 0x40 ? CM_ARCH_ARM64
                                          : CM_ARCH_UNKNOWN;
}

cm_registers cm_context_read_linux(cm_arch arch, cm_str registers) {
    static const uint8_t x86[] = {3, 1, 2, 6, 7, 5, 0, X, X, X, X, X, 8, X, X, 4};
    static const uint8_t x86_64[] = {15, 14, 13, 12, 6, 3, 11, 10, 9, 8,
                                     0,  2,  1,  4,  5, X, 16, X,  X, 7};
    static const layout layouts[] = {[CM_ARCH_X86] = {0, sizeof x86, x86},
                                     [CM_ARCH_X86_64] = {0, sizeof x86_64, x86_64},
                                     [CM_ARCH_ARM] = {0, 16, NULL},
                                     [CM_ARCH_ARM64] = {0, 33, NULL}};
    return read_words(arch, registers, &layouts[arch]);
}
