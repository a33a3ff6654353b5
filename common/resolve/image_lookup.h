// Which mapping each image has. An answer is kept until the store's log of changes names its
// record, and workers share those of a remote store through Redis.
#pragma once

#include "base/buf.h"
#include "base/intmap.h"
#include "cache/memory.h"
#include "cache/redis.h"
#include "model/crash.h"
#include "store/store.h"

typedef struct {
    const cm_image *image;
    cm_hash key;
    cm_symbols *symbols;
    bool is_stale, was_known;
} cm_image_lookup_entry;

/** For one thread at a time. Set the first fields; threads may share the store and the answers. */
typedef struct {
    cm_store *store;
    cm_memory_cache *answers;
    cm_redis *redis;            // May be NULL.
    cm_ask_sources ask_sources; // May be NULL.
    void *sources_context;
    cm_fill_store fill_store; // May be NULL.
    void *fill_context;

    cm_intmap by_key;
    cm_buf fields;
    CM_VEC(cm_image_lookup_entry) entries; // The batch's different images.
    int64_t next_warning_at;
    bool knows_changes; // For this batch.
} cm_image_lookup;

cm_memory_cache *cm_image_lookup_create_answers(size_t size);
void cm_image_lookup_deinit(cm_image_lookup *lookup);

/** Points an image to its `symbols`, which hold the answer once cm_image_lookup_settle has run. */
void cm_image_lookup_add(cm_image_lookup *lookup, cm_image *image, cm_arena *arena);
/** Ends the batch. */
void cm_image_lookup_settle(cm_image_lookup *lookup);
