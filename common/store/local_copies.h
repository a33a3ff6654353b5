// Copies of a remote store's mappings on this machine, which processes may share. A blob never
// changes, so a copy never goes stale.
#pragma once

#include "base/file.h"
#include "base/hash.h"

typedef struct {
    char *folder; // NULL for none.
    uint64_t most_bytes;
    _Atomic int64_t room; // What this process may add before it looks again.
    _Atomic bool has_warned;
} cm_local_copies;

bool cm_local_copies_load(const cm_local_copies *copies, cm_hash blob, cm_file *file);
/** Removes the copies that were used longest ago, to make room. A failure costs only speed. */
void cm_local_copies_keep(cm_local_copies *copies, cm_hash blob, cm_str bytes);
