// DWARF sections, whatever kind of file they came from.
#pragma once

#include "base/cursor.h"

typedef enum {
    CM_DWARF_INFO,
    CM_DWARF_ABBREV,
    CM_DWARF_STR,
    CM_DWARF_STR_OFFSETS,
    CM_DWARF_LINE,
    CM_DWARF_LINE_STR,
    CM_DWARF_ADDR,
    CM_DWARF_RANGES,
    CM_DWARF_RNGLISTS,
    CM_DWARF_CU_INDEX,
    CM_DWARF_FRAME,
    CM_DWARF_SECTION_COUNT,
} cm_dwarf_section;

typedef struct {
    cm_str bytes[CM_DWARF_SECTION_COUNT]; // Inflated and relocated.
    bool big_endian;
    bool is_split; // From a `.dwo` or `.dwp` file.
} cm_dwarf_sections;

/** What follows ".debug_" in the section's name. */
const char *cm_dwarf_section_name(cm_dwarf_section section);
/** Takes ELF's and Mach-O's spellings. Gives CM_DWARF_SECTION_COUNT for one that we do not read. */
cm_dwarf_section cm_dwarf_section_by_name(cm_str name);

static inline cm_cursor cm_dwarf_cursor(const cm_dwarf_sections *sections, cm_dwarf_section section,
                                        uint64_t offset) {
    cm_cursor cursor = cm_cursor_at(sections->bytes[section], offset);
    cursor.big_endian = sections->big_endian;
    return cursor;
}

/** Narrows a `.dwp` file's sections to the unit with this id. Fails if it has no such unit. */
bool cm_dwarf_pick_from_package(cm_dwarf_sections *sections, uint64_t unit_id);
