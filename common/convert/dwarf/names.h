// The names of functions. gcc gives no linkage name to C++ functions that are local to a unit, so
// those are pieced together from the entries around them.
#pragma once

#include "convert/dwarf/handle.h"
#include "convert/dwarf/strings.h"

typedef struct {
    const void *entry;
    uint32_t parent; // One more than its index, or 0.
} cm_nested_entry;

/** Set the first three fields. Use one for each handle. */
typedef struct {
    cm_dwarf_strings *strings;
    const cm_dwarf_handle *own, *shared; // `shared` is a dwz file, or NULL.

    cm_intmap known; // From an entry's address to its name.
    cm_intmap indexed_units;
    CM_VEC(cm_nested_entry) nested;
    CM_VEC(size_t) unit_ends; // In `nested`.
} cm_dwarf_names;

void cm_dwarf_names_deinit(cm_dwarf_names *names);

enum { CM_NO_ENTRY_POINT = -1 };

/** The name's number in the builder, or 0. `entry_point` is the offset where a function that was
 *  not inlined starts. The builder's symbols must be sorted. */
uint32_t cm_dwarf_function_name(cm_dwarf_names *names, const Dwarf_Die *die,
                                const cm_die_facts *facts, bool is_cplusplus, uint64_t entry_point);
