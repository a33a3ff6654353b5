// What a store holds in memory, for the files that implement store.h.
#pragma once

#include "store/change_log.h"
#include "store/damage.h"
#include "store/local_copies.h"
#include "store/marker.h"
#include "store/uses.h"

struct cm_store {
    cm_backend *backend;
    cm_local_copies copies;
    cm_marker marker;
    cm_damage damage;
    cm_change_log changes;
    cm_uses uses;
};

/** Fails unless the store is there, and our clock, which says `now`, is not ahead of its own. */
bool cm_store_check_before_removal(struct cm_store *store, int64_t now, cm_error *err);

static inline bool cm_store_write_blob(struct cm_store *store, cm_hash blob, cm_str bytes,
                                       cm_error *err) {
    cm_store_key key = cm_store_key_of("blobs", cm_hash_to_hex(blob).text);
    return store->backend->write(store->backend, key.text, bytes, err);
}
