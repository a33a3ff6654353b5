#include "convert/pdb/canvas.h"

enum { LARGEST_FUNCTION = 16 << 20 };

void cm_canvas_deinit(cm_canvas *canvas) {
    free(canvas->bytes.items);
    cm_string_map_deinit(&canvas->scopes);
}

void cm_canvas_begin(cm_canvas *canvas, uint32_t name, uint64_t start, uint32_t size) {
    cm_builder *builder = canvas->builder;
    size_t count = CM_MIN(size, LARGEST_FUNCTION);
    canvas->start = start;
    canvas->function = cm_builder_add_scope(
        builder, (cm_scope){.name = name, .unit = (uint32_t)builder->scopes.count + 1});
    CM_VEC_RESERVE(&canvas->bytes, count);
    for (canvas->bytes.count = 0; canvas->bytes.count < count;)
        canvas->bytes.items[canvas->bytes.count++] = (cm_canvas_byte){.scope = canvas->function};
    cm_string_map_clear(&canvas->scopes);
}

static cm_address_range within(const cm_canvas *canvas, cm_address_range range) {
    return (cm_address_range){
        CM_MAX(range.start, canvas->start) - canvas->start,
        CM_MIN(CM_MAX(range.end, canvas->start) - canvas->start, canvas->bytes.count)};
}

void cm_canvas_paint_line(cm_canvas *canvas, cm_address_range range, cm_position position) {
    for (range = within(canvas, range); range.start < range.end; range.start++)
        canvas->bytes.items[range.start].position = position;
}

static bool is_same(const cm_canvas_byte *a, const cm_canvas_byte *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

void cm_canvas_paint_call(cm_canvas *canvas, const cm_inline_site *site, cm_address_range range,
                          cm_position position) {
    cm_canvas_byte under = {0}, over = {.site = site->number, .position = position};
    for (range = within(canvas, range); range.start < range.end; range.start++) {
        cm_canvas_byte *at = &canvas->bytes.items[range.start];
        if (at->site != site->parent)
            continue;
        if (!is_same(at, &under)) {
            under = *at;
            uint32_t *scope = cm_string_map_at_pair(&canvas->scopes, CM_BYTES_OF(site->number),
                                                    CM_BYTES_OF(under));
            if (!*scope)
                *scope = cm_builder_add_scope(
                    canvas->builder,
                    (cm_scope){.name = site->name, .parent = at->scope, .position = at->position});
            over.scope = *scope;
        }
        *at = over;
    }
}

void cm_canvas_end(cm_canvas *canvas) {
    cm_builder *builder = canvas->builder;
    const cm_canvas_byte *bytes = canvas->bytes.items;
    cm_address_range rest = {canvas->start, canvas->start + canvas->bytes.count}, piece;
    while (cm_pdb_next_piece(canvas->layout, &rest, &piece)) {
        uint64_t stop = rest.start - canvas->start, shift = piece.end - stop;
        cm_builder_add_range(builder, canvas->function, piece.start, piece.end - piece.start);
        cm_builder_begin_lines(builder, canvas->function, piece.start);
        for (uint64_t first = piece.start - shift, end = first; first < stop; first = end) {
            while (end < stop && is_same(&bytes[end], &bytes[first]))
                end++;
            cm_builder_add_line(builder, first + shift, bytes[first].position);
            if (bytes[first].site)
                cm_builder_add_range(builder, bytes[first].scope, first + shift, end - first);
        }
        cm_builder_end_lines(builder, piece.end);
    }
    canvas->bytes.count = 0;
}
