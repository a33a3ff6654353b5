// How the caches and the open mappings share `--cache-memory`.
#pragma once

#include "cache/memory.h"

/** Set the first fields. A cache may be NULL. */
typedef struct {
    size_t total_bytes, cache_bytes;
    cm_memory_cache *caches[3];

    unsigned halvings;
    int64_t changed_at_ms;
} cm_memory_budget;

/** A cm_mapping_limit whose context is a cm_memory_budget. One thread at a time. */
size_t cm_memory_budget_for_mappings(bool is_short, int64_t now_ms, void *context);
