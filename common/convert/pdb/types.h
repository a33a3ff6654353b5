// Functions' names and parameters, from a PDB's two streams of types.
#pragma once

#include "convert/pdb/streams.h"

typedef struct {
    cm_str records;
    uint32_t first;
    CM_VEC(uint32_t) offsets;
} cm_pdb_type_table;

typedef struct {
    cm_pdb_type_table types, ids;
} cm_pdb_types;

void cm_pdb_types_init(cm_pdb_types *all, cm_pdb_streams *file);
void cm_pdb_types_deinit(cm_pdb_types *all);

/** Appends "(int, char const*)" for a function's type. Appends nothing for any other type. */
void cm_pdb_add_parameters(const cm_pdb_types *all, uint32_t type, cm_buf *out);
/** The type of the function with this id. */
uint32_t cm_pdb_type_of_id(const cm_pdb_types *all, uint32_t id);
/** Appends the qualified name of the function with this id, without its parameters. */
void cm_pdb_add_name_of_id(const cm_pdb_types *all, uint32_t id, cm_buf *out);
