#include "convert/code_map.h"

void cm_code_map_deinit(cm_code_map *code) {
    free(code->ranges.items);
    *code = (cm_code_map){0};
}

void cm_code_map_add(cm_code_map *code, uint64_t start, uint64_t size) {
    if (size && start <= UINT64_MAX - size)
        CM_VEC_PUSH(&code->ranges, (cm_address_range){start, start + size});
}

static int compare_starts(const void *left, const void *right) {
    const cm_address_range *a = left, *b = right;
    return CM_COMPARE(a->start, b->start);
}

void cm_code_map_sort(cm_code_map *code) { CM_VEC_SORT(&code->ranges, compare_starts); }

static int compare_with_range(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const cm_address_range *range = item;
    return address < range->start ? -1 : address >= range->end;
}

const cm_address_range *cm_code_map_find(const cm_code_map *code, uint64_t address) {
    if (!code->ranges.count || address < code->base)
        return NULL;
    return bsearch(&address, code->ranges.items, code->ranges.count, sizeof *code->ranges.items,
                   compare_with_range);
}
