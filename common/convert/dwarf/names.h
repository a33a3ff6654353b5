// The names and declarations of functions. gcc gives no linkage name to C++ functions that are
// local to a unit, so those are pieced together from the entries around them.
#pragma once

#include "convert/dwarf/handle.h"
#include "convert/dwarf/strings.h"
#include "convert/dwarf/unit_files.h"

typedef struct {
    const void *entry;
    uint32_t parent; // One more than its index, or 0.
} cm_nested_entry;

/** Set the first three fields, and the last two for each unit. Use one for each handle. */
typedef struct {
    cm_dwarf_strings *strings;
    const cm_dwarf_handle *own, *shared; // `shared` is a dwz file, or NULL.

    cm_intmap known; // From an entry's address to one more than its index in `functions`.
    CM_VEC(cm_scope) functions;
    cm_intmap indexed_units;
    CM_VEC(cm_nested_entry) nested;
    CM_VEC(size_t) unit_ends; // In `nested`.

    cm_unit_files files;
    int language;
} cm_dwarf_names;

void cm_dwarf_names_deinit(cm_dwarf_names *names);

enum { CM_NO_ENTRY_POINT = -1 };

/** A scope with the function's name, which may be 0, and its declaration. `entry_point` is the
 * offset where a function that was not inlined starts. The builder's symbols must be sorted. */
cm_scope cm_dwarf_describe_function(cm_dwarf_names *names, const Dwarf_Die *die,
                                    const cm_die_facts *facts, uint64_t entry_point);

/** The number of the name by which other units call the function, or 0 if they cannot. */
uint32_t cm_dwarf_external_name(cm_dwarf_names *names, Dwarf_Die *die);
