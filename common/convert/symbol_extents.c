#include "convert/symbol_extents.h"

static int compare_starts(const void *left, const void *right) {
    return CM_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void cm_stretch_symbols(cm_builder *builder, const cm_code_map *code, cm_starts *starts) {
    cm_builder_sort_symbols(builder);
    for (size_t i = 0; i < builder->symbols.count; i++)
        CM_VEC_PUSH(starts, builder->symbols.items[i].start);
    CM_VEC_PUSH(starts, UINT64_MAX);
    CM_VEC_SORT(starts, compare_starts);
    for (size_t i = 0, next = 0; i < builder->symbols.count; i++) {
        cm_symbol *symbol = &builder->symbols.items[i];
        while (starts->items[next] <= symbol->start)
            next++;
        const cm_address_range *range = cm_code_map_find(code, code->base + symbol->start);
        uint64_t end =
            CM_MIN(starts->items[next], range ? range->end - code->base : symbol->start + 1);
        symbol->size = (uint32_t)CM_MIN(end - symbol->start, UINT32_MAX);
    }
    free(starts->items);
    *starts = (cm_starts){0};
}
