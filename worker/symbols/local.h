// Symbols from this machine's own files, for a command with no store. It opens the paths that
// reports name, so no worker and no server may use it.
//
// For each image that the pipeline needs, a child searches (local_search.h) the places where it may
// be (local_paths.h), and fills a store in the user's cache (local_cache.h). A search that leaves
// something lacking is remembered with the paths that it tried, and runs again when one changes.
#pragma once

#include "symbols/converter.h"

typedef struct {
    const cm_sources *sources; // Its `converter.store` is not used.
    uint64_t cache_bytes;
    /** Gets an image whose search the user waits for, and NULL when all have ended. */
    void (*progress)(const cm_image *image);
} cm_local_config;

/** The process must have only one thread. */
typedef struct cm_local_symbols cm_local_symbols;

/** Borrows what the configuration points to. */
cm_local_symbols *cm_local_symbols_create(const cm_local_config *config, cm_error *err);
void cm_local_symbols_destroy(cm_local_symbols *local);

/** Where the store is. */
const char *cm_local_symbols_folder(const cm_local_symbols *local);
/** Files are also looked for beside this one. "-" is stdin. */
void cm_local_symbols_set_report(cm_local_symbols *local, const char *path);

/** A cm_fill_store, with a cm_local_symbols as its context. */
bool cm_local_symbols_fill(const cm_image *images, size_t count, void *context);

/** Why frames in the image may lack names, and the fix. NULL if the search adds nothing to the
 *  usual words. The text lives as long as `local`. */
const char *cm_local_symbols_advice(cm_local_symbols *local, const cm_image *image);
