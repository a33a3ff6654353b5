// A set of strings, each with a number. The empty string is number 0. All zero is empty.
#pragma once

#include "base/arena.h"
#include "base/intmap.h"
#include "base/memory.h"

typedef struct {
    CM_VEC(cm_str) all;
    cm_intmap by_hash;
    cm_arena arena;
} cm_string_set;

void cm_string_set_deinit(cm_string_set *set);
/** Empties it, and keeps a bounded amount of its memory. */
void cm_string_set_clear(cm_string_set *set);
/** Gives the number of a text that the set holds. It always holds the empty one. */
bool cm_string_set_find(const cm_string_set *set, cm_str text, uint32_t *number);
/** Copies the text if it is new. */
uint32_t cm_string_set_add(cm_string_set *set, cm_str text);

/** The text ends in NUL, and lives as long as the set. */
static inline cm_str cm_string_set_get(const cm_string_set *set, uint32_t number) {
    return number ? set->all.items[number - 1] : cm_str_of("");
}

/** One more than the highest number. */
static inline size_t cm_string_set_count(const cm_string_set *set) { return set->all.count + 1; }
