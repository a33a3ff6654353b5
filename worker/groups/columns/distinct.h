// Counts different users: exactly up to 16,000, and within about 0.3% above that.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** All zero is empty. Set `most` to the most users that there can be. */
typedef struct {
    int64_t most;
    uint64_t *words; // A hash table, or once that is full one bit for each of many hashes.
    size_t mask, count;
    bool is_bitmap;
} cm_distinct;

void cm_distinct_add_slowly(cm_distinct *self, uint64_t user);

/** Users are hashes already, and their lowest bit is set. 0 is no user. */
static inline void cm_distinct_add(cm_distinct *self, uint64_t user) {
    if (self->is_bitmap)
        self->words[user >> 7 & self->mask] |= (user & 1) << (user >> 1 & 63);
    else if (user && (!self->words || self->words[user >> 7 & self->mask] != user))
        cm_distinct_add_slowly(self, user);
}

/** Returns the count, and leaves it empty. */
int64_t cm_distinct_finish(cm_distinct *self);
