// A table from runs of bytes to 32-bit values. It copies and compares its keys. All zero is empty.
#pragma once

#include "base/buf.h"
#include "base/string_set.h"

typedef struct {
    cm_string_set keys;
    CM_VEC(uint32_t) values; // By the key's number.
    cm_buf pair;
} cm_string_map;

void cm_string_map_deinit(cm_string_map *map);
/** Empties it, and keeps a bounded amount of its memory. */
void cm_string_map_clear(cm_string_map *map);

/** The key's value, or 0 where it has none. */
uint32_t cm_string_map_get(const cm_string_map *map, cm_str key);
/** The place of the key's value, which starts as 0. Valid until the next call. */
uint32_t *cm_string_map_at(cm_string_map *map, cm_str key);
/** The same for a key of two fields. A map has keys of one kind only. */
uint32_t *cm_string_map_at_pair(cm_string_map *map, cm_str first, cm_str second);

/** A variable's bytes as a key. It must have no padding. */
#define CM_BYTES_OF(variable) ((cm_str){(const char *)&(variable), sizeof(variable)})
