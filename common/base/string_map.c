#include "base/string_map.h"

void cm_string_map_deinit(cm_string_map *map) {
    cm_string_set_deinit(&map->keys);
    free(map->values.items);
    cm_buf_deinit(&map->pair);
    *map = (cm_string_map){0};
}

void cm_string_map_clear(cm_string_map *map) {
    if (map->values.count)
        cm_string_set_clear(&map->keys);
    map->values.count = 0;
}

uint32_t cm_string_map_get(const cm_string_map *map, cm_str key) {
    uint32_t number;
    bool is_known = cm_string_set_find(&map->keys, key, &number) && number < map->values.count;
    return is_known ? map->values.items[number] : 0;
}

uint32_t *cm_string_map_at(cm_string_map *map, cm_str key) {
    uint32_t number = cm_string_set_add(&map->keys, key);
    while (map->values.count <= number)
        CM_VEC_PUSH(&map->values, 0);
    return &map->values.items[number];
}

uint32_t *cm_string_map_at_pair(cm_string_map *map, cm_str first, cm_str second) {
    map->pair.size = 0;
    cm_buf_add_sized(&map->pair, first);
    cm_buf_add_str(&map->pair, second);
    return cm_string_map_at(map, cm_buf_str(&map->pair));
}
