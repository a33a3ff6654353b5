// A process as a minidump or a core file holds it, before its stacks are walked.
#pragma once

#include "model/cpu.h"
#include "model/crash.h"

typedef enum { CM_SYSTEM_OTHER, CM_SYSTEM_LINUX, CM_SYSTEM_APPLE, CM_SYSTEM_WINDOWS } cm_system;

typedef struct {
    uint64_t start, size;
} cm_span;

typedef struct {
    cm_span span;
    const char *bytes;
} cm_region;

typedef struct {
    cm_span span;
    cm_image image;
} cm_module;

typedef struct {
    uint64_t values[CM_REGISTER_COUNT];
    uint64_t known; // A bit for each.
} cm_registers;

/** Each list is sorted by address. */
typedef struct cm_dump {
    cm_arch arch;
    cm_system system;
    cm_region *regions;
    cm_module *modules; // The loaded ones come first, and then the unloaded, sorted apart.
    cm_span *data;      // What is known to hold no code.
    size_t region_count, loaded_count, module_count, data_count;
    cm_registers *registers; // For each of the crash's threads.
    uint64_t address_mask;   // Without signature and tag bits.
} cm_dump;

static inline bool cm_span_holds(cm_span span, uint64_t address) {
    return address - span.start < span.size;
}

/** The captured memory from the address to the end of its region. Empty where there is none. */
cm_str cm_dump_memory(const cm_dump *dump, uint64_t address);
/** The region that holds the stack pointer, or that it has overflowed from. May be empty. */
cm_region cm_dump_stack(const cm_dump *dump, uint64_t sp);
/** A loaded module if one holds the address, else an unloaded one, else NULL. */
cm_module *cm_dump_module_at(const cm_dump *dump, uint64_t address);
bool cm_dump_is_data(const cm_dump *dump, uint64_t address);
