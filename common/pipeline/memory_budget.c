// Inflating a page again costs as much as a whole event, and a cache miss far less. So the caches
// give way to mappings that are in use, and now and then try to take their room back.
#include "pipeline/memory_budget.h"

#include "base/memory.h"

enum { MOST_HALVINGS = 3, TAKE_BACK_AFTER_MS = 10 * 60 * 1000 };

size_t cm_memory_budget_for_mappings(bool is_short, int64_t now_ms, void *context) {
    cm_memory_budget *room = context;
    unsigned halvings = room->halvings;
    if (is_short)
        halvings = CM_MIN(halvings + 1, MOST_HALVINGS);
    else if (halvings && now_ms - room->changed_at_ms >= TAKE_BACK_AFTER_MS)
        halvings--;
    if (is_short || halvings != room->halvings)
        room->changed_at_ms = now_ms;
    for (size_t i = 0; i < CM_COUNT(room->caches) && halvings != room->halvings; i++)
        if (room->caches[i])
            cm_memory_cache_resize(room->caches[i], halvings);
    room->halvings = halvings;
    return room->total_bytes - (room->cache_bytes >> halvings);
}
