// What unwinding needs to know of each CPU. Registers have their DWARF numbers.
#pragma once

#include "model/arch.h"

enum { CM_REGISTER_COUNT = 33, CM_NO_REGISTER = 0xff };

typedef struct {
    uint8_t word;           // Bytes in an address.
    uint8_t pc, sp, fp, lr; // `lr` is CM_NO_REGISTER where calls push their return address.
    uint64_t preserved;     // A bit for each register that survives a call.
} cm_cpu;

/** NULL for a CPU whose stacks we do not walk. */
const cm_cpu *cm_cpu_of(cm_arch arch);
/** The number of "rbp", "$ebp", "x29" or "lr", or CM_NO_REGISTER. */
uint8_t cm_register_by_name(cm_arch arch, cm_str name);

typedef struct {
    char text[8];
} cm_register_text;

cm_register_text cm_register_name(cm_arch arch, uint8_t number);
