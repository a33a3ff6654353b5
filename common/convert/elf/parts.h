// The other files that an ELF file's debug information may lie in. Each is checked by id or by
// checksum, so a file of another build is never taken.
#pragma once

#include "convert/dwarf/reader.h"
#include "convert/elf/file.h"

/** Set `conversion`. */
typedef struct {
    cm_conversion *conversion;
    cm_buf debug_path; // Where `debug` is.
    cm_elf debug, shared, package, split;
    bool looked_for_package;
    cm_dwarf_sections package_sections;
} cm_elf_parts;

void cm_elf_parts_deinit(cm_elf_parts *parts);

/** Opens, as `debug`, the file that `.gnu_debuglink` names. Notes it if that is absent. */
bool cm_elf_parts_find_debug(cm_elf_parts *parts, const cm_elf *program);
/** Opens, as `shared`, the dwz file that `debug` names. Notes it if that is absent. */
bool cm_elf_parts_find_shared(cm_elf_parts *parts, const cm_elf *debug);
/** A `find_split` for cm_dwarf_input, with the parts as its context. */
bool cm_elf_parts_find_split(void *context, const cm_split_unit *unit, int attempt,
                             cm_dwarf_sections *found);
