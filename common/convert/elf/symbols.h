#pragma once

#include "convert/conversion.h"
#include "convert/elf/file.h"

/** Adds the functions of the file's symbol tables, MiniDebugInfo included. */
void cm_elf_read_symbols(cm_conversion *conversion, const cm_elf *file, const cm_code_map *code);
