#pragma once

#include "convert/elf/file.h"
#include "symmap/builder.h"

/** Flags the code that `.eh_frame` calls a signal frame. A stripped C library has no name for it.
 */
void cm_elf_read_signal_frames(cm_builder *builder, const cm_elf *file);
