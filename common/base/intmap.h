// A hash table from 64-bit keys to 32-bit values. All zero is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    struct cm_intmap_slot *slots;
    size_t count, capacity;
} cm_intmap;

void cm_intmap_deinit(cm_intmap *map);
void cm_intmap_clear(cm_intmap *map);

/** The key's value, or 0 where it has none. */
uint32_t cm_intmap_get(const cm_intmap *map, uint64_t key);
/** The place of the key's value, which starts as 0. Valid until the next call. */
uint32_t *cm_intmap_at(cm_intmap *map, uint64_t key);
