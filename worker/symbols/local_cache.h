// The folder in which a user's mappings of local files are kept.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "process/child.h"

/** All zero is none. */
typedef struct {
    char *folder;
    cm_child remover; // Of a temporary folder.
    int remover_input;
} cm_local_cache;

/** `$XDG_CACHE_HOME/crashmill/NAME`, or the same under `~/.cache`. NULL if neither variable says
 *  where. The caller frees it. */
char *cm_user_cache_path(const char *name);

/** Takes the user's cache, which no one else may read. Where that cannot be written it takes a
 *  temporary folder, which is removed however this process ends. We must have only one thread. */
bool cm_local_cache_init(cm_local_cache *cache, cm_error *err);
void cm_local_cache_deinit(cm_local_cache *cache);

/** Removes the files that were used longest ago, until the rest fit. */
void cm_local_cache_shrink(const cm_local_cache *cache, uint64_t most_bytes);
