// From a PDB's sections and offsets to offsets in the image.
#pragma once

#include "convert/code_map.h"
#include "convert/windows.h"

typedef struct {
    cm_coff_sections sections; // As they were linked.
    /** Microsoft rearranges some of its own images after linking. This then lists the moves. */
    cm_str moves;
} cm_pdb_layout;

/** The address as it was linked, or 0 if it is not in code. */
uint64_t cm_pdb_address(const cm_pdb_layout *layout, uint16_t section, uint32_t offset);
/** Takes the next piece of a linked range, and gives where it lies now. False when none is left. */
bool cm_pdb_next_piece(const cm_pdb_layout *layout, cm_address_range *rest,
                       cm_address_range *piece);
