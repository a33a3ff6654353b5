// Where each function is declared. A mapping numbers functions, not texts: two functions of one
// name get a number each, and that number finds both the name and the declaration.
#pragma once

#include "base/buf.h"
#include "base/string_map.h"
#include "symmap/builder.h"

/** One function of the source, however often it was inlined. */
typedef struct {
    uint32_t name;
    uint32_t line;
    uint32_t base_name; // Of its file, which units may spell in different ways.
    uint32_t file;      // One spelling, once a row has shown it.
    bool is_declared;   // Or else `line` is the lowest so far.
    bool has_no_parameters, has_other_files, has_own_code, has_several_lines;
} cm_declaration;

/** Learns the declarations from the rows as they are encoded. */
typedef struct {
    const cm_builder *builder;
    CM_VEC(cm_declaration) all; // Number N is item N - 1.
    uint32_t *by_scope, *by_name, *base_names;
    cm_string_map by_key;
} cm_declarations;

/** Borrows the builder, which must be settled. */
cm_declarations cm_declarations_start(const cm_builder *builder);
void cm_declarations_deinit(cm_declarations *table);

/** The number of the scope's function, from 1 in order of first use, or 0 if it has no name.
 *  `first` is where the scope's own code starts. */
uint32_t cm_declarations_number(cm_declarations *table, uint32_t scope, cm_position first);
/** Takes note of one of the function's own lines. */
void cm_declarations_add_line(cm_declarations *table, uint32_t number, cm_position position);

/** A declaration as a reader keeps it. */
typedef struct {
    uint32_t file; // Only if the function has lines in other files too.
    uint32_t line : 31;
    bool has_no_parameters : 1;
} cm_page_declaration;

/** `file_numbers` turns the builder's numbers into the mapping's. */
void cm_declaration_page_encode(const cm_declaration *items, size_t count,
                                const uint32_t *file_numbers, cm_buf *out);
/** Gives `count` items in one block for `free`, or NULL if the bytes are damaged. */
cm_page_declaration *cm_declaration_page_decode(cm_str bytes, size_t count);
