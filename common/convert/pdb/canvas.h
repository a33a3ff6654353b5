// One function's code, byte by byte. A PDB gives lines for the function and for each inlined call
// apart, so they are painted over each other, from the outermost in.
#pragma once

#include "base/string_map.h"
#include "convert/pdb/layout.h"

typedef struct {
    uint32_t site;  // The innermost inline site so far. 0 is the function itself.
    uint32_t scope; // The builder's.
    cm_position position;
} cm_canvas_byte;

/** Set the first two fields. */
typedef struct {
    cm_builder *builder;
    const cm_pdb_layout *layout;

    uint64_t start;
    uint32_t function;
    CM_VEC(cm_canvas_byte) bytes;
    cm_string_map scopes;
} cm_canvas;

typedef struct {
    uint32_t number, parent, name;
} cm_inline_site;

void cm_canvas_deinit(cm_canvas *canvas);
void cm_canvas_begin(cm_canvas *canvas, uint32_t name, uint64_t start, uint32_t size);
/** Ranges are linked addresses. What lies outside the function is ignored. */
void cm_canvas_paint_line(cm_canvas *canvas, cm_address_range range, cm_position position);
void cm_canvas_paint_call(cm_canvas *canvas, const cm_inline_site *site, cm_address_range range,
                          cm_position position);
/** Adds the function to the builder. Does nothing if none was begun. */
void cm_canvas_end(cm_canvas *canvas);
