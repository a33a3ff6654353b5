// The files that entries name by number. An entry may refer to one in another unit, as after
// link-time optimisation or dwz, whose numbers are those of that unit's line table.
#pragma once

#include "base/string_map.h"
#include "convert/dwarf/handle.h"
#include "convert/dwarf/lines.h"

/** Set the first two fields for each unit. */
typedef struct {
    const Dwarf_CU *unit; // The one that is being read.
    cm_line_table *lines; // Its table.

    cm_string_map numbers;
    CM_VEC(cm_line_table) others;
} cm_unit_files;

void cm_unit_files_deinit(cm_unit_files *files);
/** The place that two attributes give. `holder` is the handle that `file` is from. */
cm_position cm_unit_files_position(cm_unit_files *files, const cm_dwarf_handle *holder,
                                   Dwarf_Attribute *file, Dwarf_Attribute *line);
