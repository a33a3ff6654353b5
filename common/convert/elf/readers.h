// The steps of reading an ELF file, which format.c takes in turn. Each has a file of its own.
#pragma once

#include "convert/conversion.h"
#include "convert/dwarf/sections.h"
#include "convert/elf/file.h"

/** Gathers the DWARF sections, which last as long as `file`. */
bool cm_elf_read_dwarf(cm_elf *file, cm_dwarf_sections *sections, cm_error *err);
/** Fills in where the code lies, from the program headers. Leaves `kernel_text` alone. */
void cm_elf_read_layout(const cm_elf *file, cm_layout *layout);
/** Adds the functions of the file's symbol tables, MiniDebugInfo included. */
void cm_elf_read_symbols(cm_conversion *conversion, const cm_elf *file, const cm_code_map *code);
/** Flags the code that `.eh_frame` calls a signal frame. A stripped C library has no name for it.
 */
void cm_elf_read_signal_frames(cm_builder *builder, const cm_elf *file);
/** Adds the rules of `.eh_frame`, `.debug_frame` and `.ARM.exidx`. */
void cm_elf_read_unwind(cm_conversion *conversion, const cm_elf *file, cm_str debug_frame);
/** Adds the calls of the functions that have rules, if the file holds their code. */
void cm_elf_read_calls(const cm_elf *file, cm_arch arch, cm_unwind_builder *builder);
/** Adds the tail calls that the DWARF leaves out, if the file holds the code. */
void cm_elf_read_unlisted_jumps(cm_conversion *conversion, const cm_elf *file);
