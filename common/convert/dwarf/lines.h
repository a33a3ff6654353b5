// Line programs, decoded sequence by sequence. libdw sorts a unit's rows by address, which mixes
// the rows of dropped code into live code.
#pragma once

#include "base/buf.h"
#include "convert/code_map.h"
#include "convert/dwarf/sections.h"
#include "convert/dwarf/strings.h"

typedef struct {
    cm_str name;
    uint64_t folder;
    uint32_t number; // In the builder. 0 until it is used.
} cm_line_file;

/** Set the first five fields. It can then read one unit's table after another. */
typedef struct {
    cm_builder *builder;
    cm_dwarf_strings *strings;
    const cm_code_map *code;
    const cm_dwarf_sections *sections;
    cm_str shared_strings; // Those of a dwz file.

    cm_str unit_folder;
    uint16_t version;
    CM_VEC(cm_line_file) folders, files;
    cm_buf path;
} cm_line_table;

void cm_line_table_deinit(cm_line_table *table);
/** Forgets the last unit's files. */
void cm_line_table_clear(cm_line_table *table);
/** Adds the rows of live code to the builder. Fails if the program is damaged. */
bool cm_line_table_read(cm_line_table *table, uint64_t offset, cm_str unit_folder, uint32_t unit);
/** Reads only the list of files. It needs no builder and no code. */
void cm_line_table_read_files(cm_line_table *table, uint64_t offset, cm_str unit_folder);
/** A place in one of the files of the table that was last read. */
cm_position cm_line_table_position(cm_line_table *table, uint64_t file, uint64_t line);
