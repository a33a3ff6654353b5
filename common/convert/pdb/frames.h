// The unwind rules in the PDB of an x86 image. Other CPUs have theirs in the image itself.
#pragma once

#include "convert/pdb/layout.h"

/** `strings` is the PDB's string table, which holds the frame data's programs. */
void cm_pdb_read_frames(cm_str frame_data, cm_str fpo_records, cm_str strings,
                        const cm_pdb_layout *layout, cm_unwind_builder *builder);
