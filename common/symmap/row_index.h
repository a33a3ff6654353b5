// A page of rows as it is kept in memory: about four bytes for each, and quick to search.
#pragma once

#include "symmap/builder.h"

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

/** One block for `free`. */
typedef struct cm_row_index cm_row_index;

/** There is at least one row. Scopes are numbered from 1, and parents before their children. */
cm_row_index *cm_row_index_create(const cm_page_row *rows, size_t row_count,
                                  const cm_page_scope *scopes, size_t *memory);

/** The row in force at the offset. The index numbers scopes in its own way. */
cm_page_row cm_row_index_find(const cm_row_index *index, uint64_t offset);
cm_page_scope cm_row_index_scope(const cm_row_index *index, uint32_t number);

/** Starts the `reads`th of the three reads that a search depends on. */
void cm_row_index_prefetch(const cm_row_index *index, uint64_t offset, size_t reads);
