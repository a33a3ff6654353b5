// Where the DWARF of one image comes from.
#pragma once

#include "convert/code_map.h"
#include "convert/dwarf/sections.h"

/** What a skeleton unit says about the unit that holds its entries. */
typedef struct {
    cm_str folder, name;
    uint64_t id;
} cm_split_unit;

typedef struct {
    cm_dwarf_sections sections;
    cm_dwarf_sections shared; // A dwz file's, or empty.
    const cm_code_map *code;
    /** Offers the `attempt`th candidate, which lasts until the next call. May be NULL. */
    bool (*find_split)(void *context, const cm_split_unit *unit, int attempt,
                       cm_dwarf_sections *found);
    void *context;
} cm_dwarf_input;
