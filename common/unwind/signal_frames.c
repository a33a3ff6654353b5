// The trampoline is in the vDSO or the C library, whose rules few stores have. But what the kernel
// puts on the stack is easy to know.
#include "unwind/steps.h"

enum { X = CM_NO_REGISTER };

typedef struct {
    cm_arch arch;
    struct {
        uint64_t offset, mask, expected;
    } marks[2];
    uint64_t registers_at;
    size_t count;
    const uint8_t *numbers; // NULL where they count up from 0.
} shape;

static const uint8_t x86_64[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
static const uint8_t x86[] = {7, 6, 5, 4, 3, 2, 1, 0, X, X, 8};

// The marks are the segment selectors on x86, and the header of the vector registers on ARM. The
// 32-bit CPUs have one shape with a siginfo_t and one without.
static const shape shapes[] = {
    {CM_ARCH_X86_64,
     {{184, 0xffffffffffff, 0x33}, {0, ~(uint64_t)7, 0}},
     40,
     sizeof x86_64,
     x86_64},
    {CM_ARCH_X86, {{160 + 60, 0xffaf, 0x23}, {160 + 12, 0xffaf, 0x2b}}, 160 + 16, sizeof x86, x86},
    {CM_ARCH_X86, {{4 + 60, 0xffaf, 0x23}, {4 + 12, 0xffaf, 0x2b}}, 4 + 16, sizeof x86, x86},
    {CM_ARCH_ARM64,
     {{128 + 464, UINT64_MAX, 0x21046508001}, {128, UINT64_MAX, 0}},
     128 + 184,
     33,
     NULL},
    {CM_ARCH_ARM, {{128 + 232, UINT32_MAX, 0x56465001}, {128, UINT32_MAX, 0}}, 128 + 32, 16, NULL},
    {CM_ARCH_ARM, {{232, UINT32_MAX, 0x56465001}, {0, UINT32_MAX, 0x5ac3c35a}}, 32, 16, NULL},
};

static bool has_shape(const cm_walker *walker, const shape *wanted, uint64_t sp) {
    bool fits = wanted->arch == walker->thread->dump->arch;
    for (size_t i = 0; i < CM_COUNT(wanted->marks) && fits; i++)
        fits = cm_walk_dependencies_word_is(walker->dependencies, sp + wanted->marks[i].offset,
                                            wanted->marks[i].mask, wanted->marks[i].expected);
    return fits;
}

bool cm_signal_frame_is_of_fault(const cm_walker *walker, uint64_t sp,
                                 const cm_frame_state *interrupted) {
    enum { TRAP_NUMBER = 200 };
    return walker->thread->dump->arch != CM_ARCH_X86_64 ||
           !cm_span_holds(walker->thread->stack, interrupted->sp) ||
           !cm_walk_dependencies_word_is(walker->dependencies, sp + TRAP_NUMBER, UINT64_MAX, 0);
}

cm_caller cm_step_through_signal(const cm_walker *walker, const cm_frame_state *frame,
                                 cm_frame_state *caller) {
    const cm_cpu *cpu = walker->thread->cpu;
    for (const shape *each = shapes; each < shapes + CM_COUNT(shapes); each++) {
        if (!has_shape(walker, each, frame->sp))
            continue;
        for (size_t i = 0; i < each->count; i++) {
            size_t number = each->numbers ? each->numbers[i] : i;
            if (number != X)
                caller->slots[number] = cm_thread_context_word(
                    walker->thread, frame->sp + each->registers_at + i * cpu->word);
        }
        caller->sp = cm_use_as_base(walker->dependencies, caller->slots[cpu->sp]);
        caller->pc = cm_walk_dependencies_look(walker->dependencies, caller->slots[cpu->pc]);
        caller->trust = CM_TRUST_CFI;
        caller->is_exact = true;
        return CM_CALLER_FOUND;
    }
    return CM_CALLER_UNKNOWN;
}
