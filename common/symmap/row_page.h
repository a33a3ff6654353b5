// One page of rows in a file, as docs/symmap.md describes it.
#pragma once

#include "base/buf.h"
#include "symmap/declarations.h"
#include "symmap/flatten.h"
#include "symmap/row_index.h"

/** Values of one kind stand together, where they compress best. */
typedef enum {
    CM_COLUMN_ADDRESSES,
    CM_COLUMN_SCOPES,
    CM_COLUMN_LINES,
    CM_COLUMN_CALL_LINES,
    CM_COLUMN_NAMES,
    CM_COLUMN_FILES,
    CM_COLUMN_COUNT,
} cm_column;

/** Numbers files in order of first use, so that neighbouring code has its files in one page. */
typedef struct {
    uint32_t *numbers;       // By the builder's number. 0 until used.
    CM_VEC(uint32_t) in_use; // The builder's numbers.
} cm_renumbering;

typedef struct cm_row_encoder cm_row_encoder;

/** Borrows all three. */
cm_row_encoder *cm_row_encoder_create(const cm_builder *builder, cm_declarations *functions,
                                      cm_renumbering *files);
void cm_row_encoder_destroy(cm_row_encoder *encoder);
/** The row must lie less than 4 GiB after the page's first. */
void cm_row_encoder_add(cm_row_encoder *encoder, const cm_flat_row *row);
/** Ends the page. Its bytes are `parts` in order, which last until the next call. */
void cm_row_encoder_finish(cm_row_encoder *encoder, cm_str parts[CM_COLUMN_COUNT + 1]);

/** Sets the rows and the scopes. Fails if the bytes are damaged. String numbers are unchecked. */
bool cm_row_page_decode(cm_str bytes, cm_page_rows *page);
