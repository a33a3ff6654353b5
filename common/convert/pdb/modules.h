#pragma once

#include "convert/pdb/layout.h"
#include "convert/pdb/streams.h"
#include "convert/symbol_extents.h"

/** Adds the functions, lines and inlined calls of every module in the list. Adds each function's
 *  linked start and end to `bounds`. `names` is the table of file names. */
void cm_pdb_read_modules(cm_conversion *conversion, cm_pdb_streams *file,
                         const cm_pdb_layout *layout, cm_str list, cm_str names, cm_starts *bounds);
