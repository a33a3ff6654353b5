#include "convert/pdb/line_overlay.h"

enum { LARGEST_FUNCTION = 16 << 20 };

void cm_line_overlay_deinit(cm_line_overlay *overlay) {
    free(overlay->bytes.items);
    cm_string_map_deinit(&overlay->scopes);
}

void cm_line_overlay_begin(cm_line_overlay *overlay, uint32_t name, uint64_t start, uint32_t size) {
    cm_builder *builder = overlay->builder;
    size_t count = CM_MIN(size, LARGEST_FUNCTION);
    overlay->start = start;
    overlay->function = cm_builder_add_scope(
        builder, (cm_scope){.name = name, .unit = (uint32_t)builder->scopes.count + 1});
    CM_VEC_RESERVE(&overlay->bytes, count);
    for (overlay->bytes.count = 0; overlay->bytes.count < count;)
        overlay->bytes.items[overlay->bytes.count++] =
            (cm_line_overlay_byte){.scope = overlay->function};
    cm_string_map_clear(&overlay->scopes);
}

static cm_address_range within(const cm_line_overlay *overlay, cm_address_range range) {
    return (cm_address_range){
        CM_MAX(range.start, overlay->start) - overlay->start,
        CM_MIN(CM_MAX(range.end, overlay->start) - overlay->start, overlay->bytes.count)};
}

void cm_line_overlay_paint_line(cm_line_overlay *overlay, cm_address_range range,
                                cm_position position) {
    for (range = within(overlay, range); range.start < range.end; range.start++)
        overlay->bytes.items[range.start].position = position;
}

static bool is_same(const cm_line_overlay_byte *a, const cm_line_overlay_byte *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

void cm_line_overlay_paint_call(cm_line_overlay *overlay, const cm_inline_site *site,
                                cm_address_range range, cm_position position) {
    cm_line_overlay_byte under = {0}, over = {.site = site->number, .position = position};
    for (range = within(overlay, range); range.start < range.end; range.start++) {
        cm_line_overlay_byte *at = &overlay->bytes.items[range.start];
        if (at->site != site->parent)
            continue;
        if (!is_same(at, &under)) {
            under = *at;
            uint32_t *scope = cm_string_map_at_pair(&overlay->scopes, CM_BYTES_OF(site->number),
                                                    CM_BYTES_OF(under));
            if (!*scope)
                *scope = cm_builder_add_scope(overlay->builder,
                                              (cm_scope){.name = site->name,
                                                         .parent = at->scope,
                                                         .position = at->position,
                                                         .declaration = site->declaration});
            over.scope = *scope;
        }
        *at = over;
    }
}

void cm_line_overlay_end(cm_line_overlay *overlay) {
    cm_builder *builder = overlay->builder;
    const cm_line_overlay_byte *bytes = overlay->bytes.items;
    cm_address_range rest = {overlay->start, overlay->start + overlay->bytes.count}, piece;
    while (cm_pdb_next_piece(overlay->layout, &rest, &piece)) {
        uint64_t stop = rest.start - overlay->start, shift = piece.end - stop;
        cm_builder_add_range(builder, overlay->function, piece.start, piece.end - piece.start);
        cm_builder_begin_lines(builder, overlay->function, piece.start);
        for (uint64_t first = piece.start - shift, end = first; first < stop; first = end) {
            while (end < stop && is_same(&bytes[end], &bytes[first]))
                end++;
            cm_builder_add_line(builder, first + shift, bytes[first].position);
            if (bytes[first].site)
                cm_builder_add_range(builder, bytes[first].scope, first + shift, end - first);
        }
        cm_builder_end_lines(builder, piece.end);
    }
    overlay->bytes.count = 0;
}
