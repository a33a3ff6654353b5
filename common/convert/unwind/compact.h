// Apple's compact unwind table: `__unwind_info`.
#pragma once

#include "symmap/unwind_writer.h"

/** `text` is the image from its load base on: large frames have their size only in the code.
 *  Functions that the table leaves to `__eh_frame` get no rule here. */
void cm_compact_unwind_read(cm_str section, cm_str text, cm_arch arch, cm_unwind_builder *builder);
