// The line tables of one module of a PDB.
#pragma once

#include "convert/pdb/line_overlay.h"

typedef struct {
    cm_address_range range;
    cm_cursor blocks;
    bool has_columns, is_used;
} cm_pdb_line_table;

typedef struct {
    uint32_t offset, order;
    cm_position position;
} cm_pdb_line;

/** Set the first two fields. It can then read one module after another. */
typedef struct {
    cm_line_overlay *overlay;
    cm_str names;

    cm_str files, imports;
    CM_VEC(cm_pdb_line_table) tables;
    CM_VEC(cm_pdb_line) rows;
    CM_VEC(cm_position) inlinee_starts;
    cm_intmap inlinee_numbers, file_numbers;
} cm_pdb_lines;

enum { CM_PDB_IMPORTS = 0xf7, CM_PDB_EXPORTS = 0xf8 };

/** Takes one of a module's subsections, and returns its kind. */
uint32_t cm_pdb_take_subsection(cm_cursor *in, cm_cursor *body);

void cm_pdb_lines_deinit(cm_pdb_lines *lines);
void cm_pdb_lines_read(cm_pdb_lines *lines, cm_str subsections);

/** Adds the lines of the function that the overlay has just begun. */
void cm_pdb_paint_function(cm_pdb_lines *lines);
/** Paints one inlined call, from the little program that describes it. Sets its declaration. */
void cm_pdb_paint_site(cm_pdb_lines *lines, cm_inline_site *site, uint32_t inlinee,
                       cm_cursor annotations);
