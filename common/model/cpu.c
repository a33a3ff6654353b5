#include "model/cpu.h"

#include <stdio.h>

const cm_cpu *cm_cpu_of(cm_arch arch) {
    static const cm_cpu cpus[] = {
        [CM_ARCH_X86] = {4, .pc = 8, .sp = 4, .fp = 5, .lr = CM_NO_REGISTER, .preserved = 0xe8},
        [CM_ARCH_X86_64] = {8, .pc = 16, .sp = 7, .fp = 6, .lr = CM_NO_REGISTER,
                            .preserved = 0xf048},
        [CM_ARCH_ARM] = {4, .pc = 15, .sp = 13, .fp = 7, .lr = 14, .preserved = 0xff0},
        [CM_ARCH_ARM64] = {8, .pc = 32, .sp = 31, .fp = 29, .lr = 30, .preserved = 0x3ff80000},
    };
    return arch == CM_ARCH_UNKNOWN ? NULL : &cpus[arch];
}

static const struct {
    const char *prefix; // Of the registers that are only numbered.
    uint64_t count;
    const char *names[CM_REGISTER_COUNT];
} spellings[] = {
    [CM_ARCH_UNKNOWN] = {"", 0, {0}},
    [CM_ARCH_X86] = {"", 0, {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip"}},
    [CM_ARCH_X86_64] = {"r",
                        16,
                        {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", [16] = "rip"}},
    [CM_ARCH_ARM] = {"r", 16, {[11] = "fp", "ip", "sp", "lr", "pc"}},
    [CM_ARCH_ARM64] = {"x", 32, {[29] = "fp", "lr", "sp", "pc"}},
};

uint8_t cm_register_by_name(cm_arch arch, cm_str name) {
    cm_str_eat(&name, "$");
    for (int i = 0; i < CM_REGISTER_COUNT; i++)
        if (spellings[arch].names[i] && cm_str_is_nocase(name, spellings[arch].names[i]))
            return (uint8_t)i;
    uint64_t number;
    bool is_numbered = name.size && cm_lower(name.data[0]) == spellings[arch].prefix[0] &&
                       cm_str_to_decimal(cm_str_skip(name, 1), &number) &&
                       number < spellings[arch].count;
    return is_numbered ? (uint8_t)number : CM_NO_REGISTER;
}

cm_register_text cm_register_name(cm_arch arch, uint8_t number) {
    cm_register_text name;
    if (spellings[arch].names[number])
        snprintf(name.text, sizeof name.text, "%s", spellings[arch].names[number]);
    else
        snprintf(name.text, sizeof name.text, "%s%u", spellings[arch].prefix, number);
    return name;
}
