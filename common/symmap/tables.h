// A mapping's page tables, and what their pages become once inflated. The declarations go into the
// pieces of the names, and the ranges of records into those of the rows, so a look-up reads few
// pieces.
#pragma once

#include "symmap/declarations.h"
#include "symmap/format.h"
#include "symmap/row_index.h"

/** It must not move. */
typedef struct {
    cm_page_table rows, names, files, records; // A piece of the rows is a cm_row_index.
    cm_page_table declarations, ranges[CM_RANGE_KINDS];
    cm_pages pages;
} cm_symmap_tables;

/** The sections are parts of `file`. Call cm_pages_deinit also after a failure. */
bool cm_symmap_tables_init(cm_symmap_tables *tables, cm_str file,
                           const cm_str sections[CM_SECTION_COUNT]);

typedef struct {
    uint32_t text_at; // From the piece's start. The text and its NUL end at the next one's.
    cm_page_declaration declared; // Of a name.
} cm_string_entry;

/** A piece of the names, the files or the records. */
typedef struct {
    uint32_t first, count;     // Within the page.
    cm_string_entry entries[]; // One more than `count`.
} cm_string_piece;

/** The string with this number, where 0 is the empty one. `arena` is as for cm_page_table_get, and
 *  `declared` may be NULL. */
bool cm_string_table_get(cm_page_table *table, uint32_t number, cm_arena *arena, cm_str *text,
                         cm_page_declaration *declared);
