#pragma once

#include "convert/conversion.h"
#include "convert/elf/file.h"

/** Adds the rules of `.eh_frame`, `.debug_frame` and `.ARM.exidx`. */
void cm_elf_read_unwind(cm_conversion *conversion, const cm_elf *file, cm_str debug_frame);
