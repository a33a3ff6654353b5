// The addresses of an entry. libdw's own reader needs a split unit to be tied to its skeleton, and
// ties them only by opening the path that the file names.
#pragma once

#include "convert/code_map.h"
#include "convert/dwarf/handle.h"

/** What a unit's range lists count from. */
typedef struct {
    const cm_dwarf_sections *sections;
    Dwarf_Half version;
    uint8_t address_size, offset_size;
    uint64_t low_pc, addr_base, ranges_base, rnglists_base;
} cm_range_bases;

/** Replaces what `out` holds. */
void cm_dwarf_read_ranges(const cm_range_bases *bases, cm_die_facts *facts, cm_address_ranges *out);
