#include "convert/inline_list.h"

#include "base/string_map.h"

static int compare_ranges(const void *left, const void *right) {
    const cm_inlined_range *a = left, *b = right;
    if (a->depth != b->depth)
        return CM_COMPARE(a->depth, b->depth);
    return a->start != b->start ? CM_COMPARE(a->start, b->start) : CM_COMPARE(b->end, a->end);
}

static void add_piece(cm_builder *builder, cm_string_map *scopes, const cm_inlined_range *range,
                      uint32_t parent, uint64_t start, uint64_t end) {
    const uint32_t identity[] = {parent, range->name, range->call.file, range->call.line};
    uint32_t *scope = cm_string_map_at(scopes, CM_BYTES_OF(identity));
    if (!*scope)
        *scope = cm_builder_add_scope(
            builder, (cm_scope){.name = range->name, .parent = parent, .position = range->call});
    cm_builder_add_range(builder, *scope, start, end - start);
}

void cm_inline_list_flush(cm_inline_list *list, cm_builder *builder, uint32_t function) {
    CM_VEC_SORT(list, compare_ranges);
    CM_SCOPED(cm_string_map) scopes = {0};
    // The builder's ranges from `outer` to `outer_end` are those of the level above.
    size_t next = 0, outer = 0, outer_end = builder->ranges.count;
    for (uint64_t depth = 0; next < list->count && list->items[next].depth == depth; depth++) {
        for (; next < list->count && list->items[next].depth == depth; next++) {
            const cm_inlined_range *range = &list->items[next];
            if (depth == 0)
                add_piece(builder, &scopes, range, function, range->start, range->end);
            for (size_t i = outer;
                 depth && i < outer_end && builder->ranges.items[i].start < range->end; i++) {
                cm_scope_range parent = builder->ranges.items[i];
                if (parent.start + parent.size > range->start)
                    add_piece(builder, &scopes, range, parent.scope,
                              CM_MAX(range->start, parent.start),
                              CM_MIN(range->end, parent.start + parent.size));
                else if (i == outer)
                    outer++;
            }
        }
        outer = outer_end;
        outer_end = builder->ranges.count;
        if (outer_end > outer)
            cm_sort(builder->ranges.items + outer, outer_end - outer, sizeof(cm_scope_range),
                    cm_scope_range_compare);
    }
    list->count = 0;
}
