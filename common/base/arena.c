#include "base/arena.h"

#include "base/memory.h"

// Without these, ASan would see one big valid block and miss every overrun inside it.
#ifdef CM_SANITIZE
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
#endif

enum { BLOCK_SIZE = 256 * 1024, MOST_SPARE_BLOCKS = 64, ALIGNMENT = 8 };

struct cm_arena_block {
    cm_arena_block *next;
    size_t size;
    char bytes[];
};

static void free_blocks(cm_arena_block *block) {
    while (block) {
        cm_arena_block *next = block->next;
        free(block);
        block = next;
    }
}

void cm_arena_deinit(cm_arena *arena) {
    free_blocks(arena->in_use);
    free_blocks(arena->spare);
    *arena = (cm_arena){0};
}

void cm_arena_reset(cm_arena *arena) {
    while (arena->in_use) {
        cm_arena_block *block = arena->in_use;
        arena->in_use = block->next;
        if (block->size == BLOCK_SIZE && arena->spare_count < MOST_SPARE_BLOCKS) {
            arena->spare_count++;
            ASAN_POISON_MEMORY_REGION(block->bytes, block->size);
            block->next = arena->spare;
            arena->spare = block;
        } else {
            free(block);
        }
    }
    arena->next = NULL;
    arena->room = arena->size = 0;
}

static void start_block(cm_arena *arena, size_t size) {
    cm_arena_block *block = arena->spare;
    if (block && size <= BLOCK_SIZE) {
        arena->spare = block->next;
        arena->spare_count--;
    } else {
        size = CM_MAX(size, BLOCK_SIZE);
        block = cm_realloc(NULL, sizeof *block + size, 1);
        block->size = size;
        ASAN_POISON_MEMORY_REGION(block->bytes, size);
    }
    block->next = arena->in_use;
    arena->in_use = block;
    arena->next = block->bytes;
    arena->room = block->size;
    arena->size += block->size;
}

void *cm_arena_take(cm_arena *arena, size_t size) {
    size_t padded = (size + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);
    if (padded > arena->room || !arena->next)
        start_block(arena, padded);
    char *memory = arena->next;
    arena->next += padded;
    arena->room -= padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *cm_arena_array(cm_arena *arena, size_t count, size_t each) {
    size_t size;
    if (__builtin_mul_overflow(count, each, &size) || size > SIZE_MAX / 2)
        abort();
    return memset(cm_arena_take(arena, size), 0, size);
}

cm_str cm_arena_copy(cm_arena *arena, cm_str text) {
    char *copy = cm_arena_take(arena, text.size + 1);
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return (cm_str){copy, text.size};
}
