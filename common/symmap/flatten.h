// Turns a builder's overlapping claims into one answer for each address.
#pragma once

#include "symmap/builder.h"

/** Holds from its address until the next row's. */
typedef struct {
    uint64_t address;
    uint32_t scope; // The innermost. 0 where no function covers the address.
    cm_position position;
} cm_flat_row;

typedef void (*cm_flat_row_sink)(const cm_flat_row *row, void *context);

/** Passes on rows in address order. The last has no scope. `first_symbol` is what cm_builder_settle
 *  returned. */
void cm_builder_flatten(cm_builder *builder, uint32_t first_symbol, cm_flat_row_sink sink,
                        void *context);
