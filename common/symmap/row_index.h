// Rows as they are kept once inflated: about four bytes for each, and quick to search. An index is
// one piece of a page (pages.h), and has all the scopes and the ranges of records that its rows
// need. It also has the texts of the outermost functions, so most look-ups need no other piece.
#pragma once

#include "symmap/builder.h"
#include "symmap/declarations.h"
#include "symmap/pages.h"
#include "symmap/record_page.h"

typedef struct {
    uint32_t name, parent; // Parent 0 is none.
    cm_position call;
    bool ambiguous;
} cm_page_scope;

typedef struct {
    uint32_t offset; // From the page's first address, ascending.
    uint32_t scope;  // 0 is none.
    cm_position position;
} cm_page_row;

typedef enum { CM_RANGES_OF_CALLS, CM_RANGES_OF_FUNCTIONS, CM_RANGE_KINDS } cm_range_kind;

/** A page's content. Scopes are numbered from 1, and parents before their children. */
typedef struct {
    cm_page_row *rows; // At least one.
    cm_page_scope *scopes;
    size_t row_count, scope_count;
    cm_record_ranges ranges[CM_RANGE_KINDS]; // They count from the page's first address too.
} cm_page_rows;

void cm_page_rows_deinit(cm_page_rows *page);

/** A NUL follows each text. */
typedef struct {
    cm_str name, path;
    uint32_t file; // The number of `path`.
    cm_page_declaration declared;
} cm_page_function;

/** Fills in the rest of a function that has its `file`. Fails if the mapping is damaged. */
typedef bool cm_describe_function(void *context, uint32_t name, cm_page_function *function);

/** Appends the indexes, under the offsets of their first rows. */
bool cm_page_rows_index(const cm_page_rows *page, cm_describe_function *describe, void *context,
                        cm_pieces *out);

typedef struct cm_row_index cm_row_index;

/** The row in force at the offset. The index numbers scopes in its own way. */
cm_page_row cm_row_index_find(const cm_row_index *index, uint64_t offset);
cm_page_scope cm_row_index_scope(const cm_row_index *index, uint32_t number);
/** For a scope with no parent. All zero if its texts are too long for an index. */
cm_page_function cm_row_index_function(const cm_row_index *index, uint32_t number);
/** The number of the record whose range holds the offset, or 0. */
uint32_t cm_row_index_record(const cm_row_index *index, cm_range_kind kind, uint64_t offset);

/** Starts the read of the rows, once the index's first bytes have been loaded. */
void cm_row_index_prefetch(const cm_row_index *index, uint64_t offset);
