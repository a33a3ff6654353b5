// DWARF's call frame information: `.eh_frame` and `.debug_frame`.
#pragma once

#include "convert/code_map.h"
#include "symmap/unwind_writer.h"

typedef struct {
    cm_str bytes;
    uint64_t address; // Of the section, as it was linked.
    bool is_eh_frame;
    bool swaps_esp_and_ebp; // As Apple's `__eh_frame` does on x86.
    cm_arch arch;
    const cm_code_map *code;
} cm_cfi_section;

/** Adds the rules and settles them. An entry that cannot be read is left out. */
void cm_cfi_read(const cm_cfi_section *section, cm_unwind_builder *builder);
