#pragma once

#include "convert/elf/file.h"
#include "symmap/layout.h"

/** Fills in where the code lies, from the program headers. Leaves `kernel_text` alone. */
void cm_elf_read_layout(const cm_elf *file, cm_layout *layout);
