#pragma once

#include "base/buf.h"
#include "symmap/builder.h"

/** Fills the empty `out` with a `.symmap` file, and completes the builder's `info`. The same claims
 *  give the same bytes. Call it once for a builder. */
void cm_symmap_write(cm_builder *builder, cm_buf *out);
