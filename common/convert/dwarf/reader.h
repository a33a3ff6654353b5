// DWARF 2 to 5: functions, inlined calls and lines.
#pragma once

#include "convert/code_map.h"
#include "convert/conversion.h"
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

/** Adds to the builder, which should hold the image's symbols already. What is damaged or absent
 *  is counted and named in the conversion's notes, and the rest is read. */
void cm_dwarf_read(cm_conversion *conversion, const cm_dwarf_input *input);
