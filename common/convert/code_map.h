// Where an image's code lies. Linkers leave debug entries for code that they dropped, at address 0
// or at a tombstone, and only this tells them from live ones. All zero is empty.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

typedef struct {
    uint64_t start, end;
} cm_address_range;

typedef CM_VEC(cm_address_range) cm_address_ranges;

typedef struct {
    uint64_t base; // The address that offsets count from.
    cm_address_ranges ranges;
} cm_code_map;

void cm_code_map_deinit(cm_code_map *code);
void cm_code_map_add(cm_code_map *code, uint64_t start, uint64_t size);
/** Call between the last addition and the first search. */
void cm_code_map_sort(cm_code_map *code);
/** The range that holds the address, or NULL. */
const cm_address_range *cm_code_map_find(const cm_code_map *code, uint64_t address);
