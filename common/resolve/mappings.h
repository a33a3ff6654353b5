// The mappings that a process has open, within a limit on their memory. Any thread may call.
#pragma once

#include "store/store.h"

typedef struct cm_mappings cm_mappings;

/** How many bytes the mappings may take. `is_short` says that busy ones would have to close. It is
 *  called by one thread at a time. */
typedef size_t (*cm_mapping_limit)(bool is_short, int64_t now_ms, void *context);

/** Borrows both. `cache` may be NULL. */
cm_mappings *cm_mappings_create(cm_store *store, cm_blob_cache *cache, cm_mapping_limit limit,
                                void *context);
void cm_mappings_destroy(cm_mappings *mappings);

bool cm_mappings_has_open(cm_mappings *mappings, cm_hash blob);
/** The mapping stays open until it is released. */
cm_symmap *cm_mappings_acquire(cm_mappings *mappings, cm_hash blob, cm_error *err);
/** The same for a blob of either kind. */
const cm_mapping *cm_mappings_acquire_file(cm_mappings *mappings, cm_hash blob, cm_error *err);
void cm_mappings_release(cm_mappings *mappings, cm_hash blob);
