// The readers of each platform's unwind data, which all add rules to a builder. Each has its own
// file.
#pragma once

#include "convert/code_map.h"
#include "symmap/unwind_writer.h"

// DWARF's call frame information: `.eh_frame` and `.debug_frame`.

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

// 32-bit ARM's exception tables: `.ARM.exidx` and `.ARM.extab`.

typedef struct {
    cm_str index, table;
    uint32_t index_address, table_address;
    const cm_code_map *code;
} cm_exidx;

void cm_exidx_read(const cm_exidx *tables, cm_unwind_builder *builder);

// Apple's compact unwind table: `__unwind_info`.

/** `text` is the image from its load base on: large frames have their size only in the code.
 *  Functions that the table leaves to `__eh_frame` get no rule here. */
void cm_compact_unwind_read(cm_str section, cm_str text, cm_arch arch, cm_unwind_builder *builder);

// The unwind data of 64-bit Windows images: `.pdata` and `.xdata`.

typedef struct {
    cm_str table; // The exception directory.
    /** A cursor at an offset from the image's base. */
    cm_cursor (*at)(const void *image, uint64_t address);
    const void *image;
} cm_pe_unwind;

void cm_pe_unwind_read_x64(const cm_pe_unwind *data, cm_unwind_builder *builder);
void cm_pe_unwind_read_arm64(const cm_pe_unwind *data, cm_unwind_builder *builder);

// Breakpad's STACK CFI and STACK WIN records.

/** Reads those among a symbol file's lines. Returns how many could not be read. */
size_t cm_stack_records_read(cm_str text, cm_arch arch, cm_unwind_builder *builder);
