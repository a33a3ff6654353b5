#include "groups/columns/distinct.h"

#include <math.h>

#include "base/memory.h"

enum { MOST_EXACT = 16000, FEWEST_BITS = 1 << 19 };

static size_t power_of_two_above(size_t least) {
    size_t size = 2;
    while (size < least)
        size *= 2;
    return size;
}

// With at least one bit for each two users, the share of bits that stay clear tells their number.
static void become_bitmap(cm_distinct *self) {
    cm_distinct table = *self;
    size_t words = power_of_two_above((size_t)CM_MAX(self->most / 2, FEWEST_BITS)) / 64;
    *self =
        (cm_distinct){self->most, cm_alloc(words, sizeof(uint64_t)), words - 1, .is_bitmap = true};
    for (size_t i = 0; i <= table.mask; i++)
        cm_distinct_add(self, table.words[i]);
    free(table.words);
}

void cm_distinct_add_slowly(cm_distinct *self, uint64_t user) {
    if (!self->words) {
        self->mask = power_of_two_above(2 * (size_t)CM_MIN(self->most, MOST_EXACT)) - 1;
        self->words = cm_alloc(self->mask + 1, sizeof *self->words);
    }
    size_t at = user >> 7 & self->mask;
    while (self->words[at] && self->words[at] != user)
        at = (at + 1) & self->mask;
    self->count += !self->words[at];
    self->words[at] = user;
    if (self->count > CM_MIN(MOST_EXACT, self->mask / 2 + 1) || self->count > self->mask)
        become_bitmap(self);
}

int64_t cm_distinct_finish(cm_distinct *self) {
    int64_t count = (int64_t)self->count;
    if (self->is_bitmap) {
        double bits = 64.0 * (double)(self->mask + 1), clear = bits;
        for (size_t i = 0; i <= self->mask; i++)
            clear -= __builtin_popcountll(self->words[i]);
        count = CM_MIN(llround(bits * log(bits / CM_MAX(clear, 1))), self->most);
    }
    free(self->words);
    *self = (cm_distinct){0};
    return count;
}
