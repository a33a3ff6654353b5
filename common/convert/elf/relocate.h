// A kernel module is not linked, so the addresses and offsets in its DWARF are still to be filled
// in.
#pragma once

#include "convert/elf/file.h"

/** Applies the relocations of `section` to `content`, a copy of it. */
bool cm_elf_relocate(const cm_elf *file, const cm_elf_section *section, cm_buf *content,
                     cm_error *err);
