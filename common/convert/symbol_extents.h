// Sizes for formats whose symbols have none. A symbol lasts until the next thing starts.
#pragma once

#include "convert/code_map.h"
#include "symmap/builder.h"

typedef CM_VEC(uint64_t) cm_starts;

/** Sets the size of each of the builder's symbols, to the next symbol, the next of `starts`, or the
 *  end of its range of code. `starts` are offsets, in any order. It is emptied. */
void cm_stretch_symbols(cm_builder *builder, const cm_code_map *code, cm_starts *starts);
