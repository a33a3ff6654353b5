// The steps of reading a PDB, which format.c takes in turn. Each has a file of its own.
#pragma once

#include "convert/pdb/layout.h"
#include "convert/pdb/streams.h"
#include "convert/symbol_extents.h"

/** Adds the functions, lines and inlined calls of every module in the list. Adds each function's
 *  linked start and end to `bounds`. `names` is the table of file names. */
void cm_pdb_read_modules(cm_conversion *conversion, cm_pdb_streams *file,
                         const cm_pdb_layout *layout, cm_str list, cm_str names, cm_starts *bounds);
/** Adds the unwind rules of an x86 image. Other CPUs have theirs in the image itself. `strings` is
 *  the PDB's string table, which holds the frame data's programs. */
void cm_pdb_read_frames(cm_str frame_data, cm_str fpo_records, cm_str strings,
                        const cm_pdb_layout *layout, cm_unwind_builder *builder);
