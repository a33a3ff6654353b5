#include "base/intmap.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

typedef struct cm_intmap_slot {
    uint64_t key;
    uint32_t value;
    bool used;
} slot;

void cm_intmap_deinit(cm_intmap *map) {
    free(map->slots);
    *map = (cm_intmap){0};
}

void cm_intmap_clear(cm_intmap *map) {
    // One huge use must not make every later clearing slow.
    if (map->capacity > 1024 && map->count < map->capacity / 64)
        cm_intmap_deinit(map);
    else if (map->count)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

static slot *find(const cm_intmap *map, uint64_t key) {
    size_t index = key * 0x9e3779b97f4a7c15U >> (64 - __builtin_ctzll(map->capacity));
    while (map->slots[index].used && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

static void grow(cm_intmap *map) {
    cm_intmap old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 64;
    map->slots = cm_alloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].used)
            *find(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

uint32_t cm_intmap_get(const cm_intmap *map, uint64_t key) {
    return map->capacity ? find(map, key)->value : 0;
}

uint32_t *cm_intmap_at(cm_intmap *map, uint64_t key) {
    if (map->count * 3 >= map->capacity * 2)
        grow(map);
    slot *place = find(map, key);
    map->count += !place->used;
    place->used = true;
    place->key = key;
    return &place->value;
}
