#include "convert/dwarf/sections.h"

#include <dwarf.h>

const char *cm_dwarf_section_name(cm_dwarf_section section) {
    static const char *const names[] = {"info",     "abbrev",   "str",  "str_offsets",
                                        "line",     "line_str", "addr", "ranges",
                                        "rnglists", "cu_index", "frame"};
    return names[section];
}

cm_dwarf_section cm_dwarf_section_by_name(cm_str name) {
    if (!cm_str_eat(&name, ".debug_") && !cm_str_eat(&name, ".zdebug_") &&
        !cm_str_eat(&name, "__debug_") && !cm_str_eat(&name, "__zdebug_"))
        return CM_DWARF_SECTION_COUNT;
    name.size = cm_str_find(name, ".dwo");
    // Mach-O cuts names at 16 bytes.
    if (cm_str_starts(name, "str_off"))
        return CM_DWARF_STR_OFFSETS;
    if (cm_str_starts(name, "rnglist"))
        return CM_DWARF_RNGLISTS;
    cm_dwarf_section section = 0;
    while (section < CM_DWARF_SECTION_COUNT && !cm_str_is(name, cm_dwarf_section_name(section)))
        section++;
    return section;
}

static cm_dwarf_section section_of_column(uint32_t column, bool is_version_5) {
    switch (column) {
    case DW_SECT_INFO:
        return CM_DWARF_INFO;
    case DW_SECT_ABBREV:
        return CM_DWARF_ABBREV;
    case DW_SECT_STR_OFFSETS:
        return CM_DWARF_STR_OFFSETS;
    case DW_SECT_RNGLISTS:
        return is_version_5 ? CM_DWARF_RNGLISTS : CM_DWARF_SECTION_COUNT;
    default:
        return CM_DWARF_SECTION_COUNT;
    }
}

static uint64_t item_at(cm_cursor table, uint64_t index, size_t width) {
    cm_cursor_take(&table, index * width);
    return cm_cursor_uint(&table, width);
}

bool cm_dwarf_pick_from_package(cm_dwarf_sections *sections, uint64_t unit_id) {
    cm_cursor index = cm_dwarf_cursor(sections, CM_DWARF_CU_INDEX, 0);
    bool is_version_5 = cm_cursor_u32(&index) != 2;
    uint64_t columns = cm_cursor_u32(&index), units = cm_cursor_u32(&index);
    uint64_t slots = cm_cursor_u32(&index);
    if (columns > 64)
        return false;
    cm_cursor ids = cm_cursor_split(&index, slots * 8), rows = cm_cursor_split(&index, slots * 4);
    cm_cursor kinds = cm_cursor_split(&index, columns * 4);
    cm_cursor offsets = cm_cursor_split(&index, units * columns * 4);
    cm_cursor sizes = cm_cursor_split(&index, units * columns * 4);
    if (index.failed)
        return false;

    uint64_t row = 0, slot = unit_id, step = unit_id >> 32 | 1;
    for (uint64_t tries = 0; tries < slots && !row; tries++, slot += step)
        if (item_at(ids, slot & (slots - 1), 8) == unit_id)
            row = item_at(rows, slot & (slots - 1), 4);
    if (row == 0 || row > units)
        return false;
    for (uint64_t column = 0; column < columns; column++) {
        cm_dwarf_section section = section_of_column(cm_cursor_u32(&kinds), is_version_5);
        uint64_t cell = (row - 1) * columns + column;
        if (section != CM_DWARF_SECTION_COUNT)
            sections->bytes[section] = cm_str_slice(
                sections->bytes[section], item_at(offsets, cell, 4), item_at(sizes, cell, 4));
    }
    return true;
}
