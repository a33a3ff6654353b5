// A walk over the entries below a unit's own, in file order. Most entries are only stepped over,
// and libdw would look each one's abbreviation up and parse it several times for that.
#pragma once

#include "base/cursor.h"
#include "base/memory.h"
#include "convert/dwarf/handle.h"

typedef struct cm_die_shape cm_die_shape;

typedef struct {
    uint32_t fixed_size; // Of the attributes before this one, since the last step.
    uint16_t form;
    bool is_sibling;
} cm_die_step;

typedef struct {
    Dwarf_Die die;
    int tag;
    bool has_addresses; // A low_pc or ranges.
    size_t depth;       // The unit's own entry is at 0.
    bool damaged;

    const char *unit_start, *sibling; // `sibling` is NULL unless the entry names it.
    cm_cursor after;                  // From the entry's end to the unit's.
    bool has_children;
    Dwarf_Half version;
    uint8_t address_size, offset_size;
    cm_die_shape *shapes;
    CM_VEC(cm_die_step) steps;
} cm_die_walk;

/** Starts at the unit's own entry, which is from `handle`. */
cm_die_walk cm_die_walk_start(const cm_dwarf_handle *handle, Dwarf_Die unit);
void cm_die_walk_deinit(cm_die_walk *walk);

/** Moves to the first child if `descend`, or else past the children. False at the unit's end. */
bool cm_die_walk_next(cm_die_walk *walk, bool descend);
