// The calls that a unit lists, from which tail calls are worked out.
#pragma once

#include "convert/code_map.h"
#include "convert/dwarf/names.h"

/** For one unit. */
typedef struct {
    cm_builder *builder;
    cm_dwarf_names *names;
    const cm_code_map *code;
    uint32_t unit;
    bool is_from_gcc;
    cm_intmap target_names; // By an entry's address, one more than its name.
} cm_call_reader;

void cm_call_reader_deinit(cm_call_reader *reader);

/** Takes note of a function that has code, and starts at the offset `start`. */
void cm_call_reader_add_function(cm_call_reader *reader, Dwarf_Die *die, cm_die_facts *facts,
                                 uint32_t scope, uint64_t start);
/** Reads a call site of the function with this scope. */
void cm_call_reader_add_call(cm_call_reader *reader, Dwarf_Die *die, uint32_t function);
