// Reading one unit of DWARF into a builder of its own.
#pragma once

#include "convert/dwarf/input.h"
#include "convert/dwarf/lines.h"
#include "convert/dwarf/names.h"
#include "convert/dwarf/ranges.h"

/** What the threads share. */
typedef struct {
    const cm_dwarf_input *input;
    cm_dwarf_strings strings;
    cm_intmap symbol_names;
    pthread_mutex_t splitting; // `find_split` offers one candidate at a time.
} cm_dwarf_job;

/** Its builder has scopes and lines, whose strings are the conversion's. */
typedef struct {
    cm_builder builder;
    bool is_counted;
    uint32_t damaged_count;
    cm_str absent; // The name of its split unit, if that was not found.
} cm_dwarf_unit;

/** Fills the zeroed `into`. `number` is the unit's own, from 1. `lines` and `names` are this
 *  thread's, and `cu` is from the handle of `names`. */
void cm_dwarf_unit_read(cm_dwarf_job *job, Dwarf_CU *cu, uint32_t number, cm_line_table *lines,
                        cm_dwarf_names *names, cm_dwarf_unit *into);
