// One function's code, byte by byte. A PDB gives lines for the function and for each inlined call
// apart, so they are painted over each other, from the outermost in.
#pragma once

#include "base/string_map.h"
#include "convert/pdb/layout.h"

typedef struct {
    uint32_t site;  // The innermost inline site so far. 0 is the function itself.
    uint32_t scope; // The builder's.
    cm_position position;
} cm_line_overlay_byte;

/** Set the first two fields. */
typedef struct {
    cm_builder *builder;
    const cm_pdb_layout *layout;

    uint64_t start;
    uint32_t function;
    CM_VEC(cm_line_overlay_byte) bytes;
    cm_string_map scopes;
} cm_line_overlay;

typedef struct {
    uint32_t number, parent, name;
    cm_position declaration;
} cm_inline_site;

void cm_line_overlay_deinit(cm_line_overlay *overlay);
void cm_line_overlay_begin(cm_line_overlay *overlay, uint32_t name, uint64_t start, uint32_t size);
/** Ranges are linked addresses. What lies outside the function is ignored. */
void cm_line_overlay_paint_line(cm_line_overlay *overlay, cm_address_range range,
                                cm_position position);
void cm_line_overlay_paint_call(cm_line_overlay *overlay, const cm_inline_site *site,
                                cm_address_range range, cm_position position);
/** Adds the function to the builder. Does nothing if none was begun. */
void cm_line_overlay_end(cm_line_overlay *overlay);
