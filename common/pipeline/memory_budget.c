// Inflating a page again costs as much as a whole event, and a cache miss far less. So the caches
// give way to mappings that are in use, and now and then try to take their memory back.
#include "pipeline/memory_budget.h"

#include "base/memory.h"

enum { MOST_HALVINGS = 3, TAKE_BACK_AFTER_MS = 10 * 60 * 1000 };

size_t cm_memory_budget_for_mappings(bool is_short, int64_t now_ms, void *context) {
    cm_memory_budget *budget = context;
    unsigned halvings = budget->halvings;
    if (is_short)
        halvings = CM_MIN(halvings + 1, MOST_HALVINGS);
    else if (halvings && now_ms - budget->changed_at_ms >= TAKE_BACK_AFTER_MS)
        halvings--;
    if (is_short || halvings != budget->halvings)
        budget->changed_at_ms = now_ms;
    for (size_t i = 0; i < CM_COUNT(budget->caches) && halvings != budget->halvings; i++)
        if (budget->caches[i])
            cm_memory_cache_resize(budget->caches[i], halvings);
    budget->halvings = halvings;
    return budget->total_bytes - (budget->cache_bytes >> halvings);
}
