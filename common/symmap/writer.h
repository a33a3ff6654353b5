#pragma once

#include "base/buf.h"
#include "base/hash.h"
#include "symmap/builder.h"

/** Fills the empty `out` with a `.symmap` file, and completes the builder's `info`. The same claims
 *  give the same bytes. Call it once for a builder. */
void cm_symmap_write(cm_builder *builder, cm_buf *out);
/** Fills the empty `out` with a copy of a sound file that has another layout. Returns its hash. */
cm_hash cm_symmap_rewrite_layout(cm_str file, const cm_layout *layout, cm_buf *out);
