// Memory that is released all at once. All zero is empty. One thread at a time.
#pragma once

#include "base/str.h"

typedef struct cm_arena_block cm_arena_block;

typedef struct {
    cm_arena_block *in_use, *spare;
    char *next;
    size_t room, spare_count;
    size_t size; // Of the blocks in use.
} cm_arena;

void cm_arena_deinit(cm_arena *arena);
/** Releases everything, and keeps a bounded amount of the memory for reuse. */
void cm_arena_reset(cm_arena *arena);

/** Uninitialised memory, aligned for any of our types. */
__attribute__((returns_nonnull)) void *cm_arena_take(cm_arena *arena, size_t size);
/** Zeroed memory. */
__attribute__((returns_nonnull)) void *cm_arena_array(cm_arena *arena, size_t count, size_t each);
/** A copy, with a NUL after it. */
cm_str cm_arena_copy(cm_arena *arena, cm_str text);

static inline void *cm_arena_duplicate(cm_arena *arena, const void *items, size_t size) {
    return (void *)cm_arena_copy(arena, (cm_str){items, size}).data;
}

#define CM_ARENA_NEW(arena, type, count) ((type *)cm_arena_array(arena, count, sizeof(type)))
/** A copy of a CM_VEC's items. */
#define CM_ARENA_COPY_VEC(arena, vec)                                                              \
    cm_arena_duplicate(arena, (vec)->items, (vec)->count * sizeof *(vec)->items)
