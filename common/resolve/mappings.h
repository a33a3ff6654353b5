// The mappings that a process has open. When they outgrow their memory, those that were used
// longest ago are spilled (symmap/pages.h), and when they outgrow their disk they are closed. Any
// thread may call.
#pragma once

#include "store/store.h"

typedef struct cm_mappings cm_mappings;

typedef struct {
    size_t memory_bytes;
    uint64_t disk_bytes;
} cm_mapping_limits;

/** Borrows both. `cache` may be NULL. */
cm_mappings *cm_mappings_create(cm_store *store, cm_blob_cache *cache, cm_mapping_limits limits);
void cm_mappings_destroy(cm_mappings *mappings);

bool cm_mappings_has_open(cm_mappings *mappings, cm_hash blob);
/** Begins to download a remote store's blob in the background, unless it is open. Returns whether
 *  it is being downloaded. */
bool cm_mappings_request(cm_mappings *mappings, cm_hash blob);

/** How long one user waits for a download, counted from its start. 0 is for as long as it takes. */
typedef struct {
    int64_t ms;
    bool has_run_out;
} cm_patience;

/** Requests the blob, and returns false if patience ran out before the download ended. */
bool cm_mappings_await(cm_mappings *mappings, cm_hash blob, cm_patience *patience);
/** It grows whenever a download ends. */
uint64_t cm_mappings_progress(const cm_mappings *mappings);

/** The mapping stays as it is until it is released. */
cm_symmap *cm_mappings_acquire(cm_mappings *mappings, cm_hash blob, cm_error *err);
/** The same for a blob of either kind. */
const cm_mapping *cm_mappings_acquire_file(cm_mappings *mappings, cm_hash blob, cm_error *err);
void cm_mappings_release(cm_mappings *mappings, cm_hash blob);
