// What the files that make up the store share.
#pragma once

#include "store/backend.h"
#include "store/damage.h"
#include "store/local_copies.h"
#include "store/marker.h"
#include "store/store.h"

struct cm_store {
    cm_backend *backend;
    cm_local_copies copies;
    cm_marker marker;
    cm_damage damage;
};

/** `hex` must be an id or a hash that we parsed, never a report's own text. */
cm_store_key cm_store_key_of(const char *folder, const char *hex);
/** A stored report has a mark in the folder of the day that it came on, which tells its age. */
cm_store_key cm_store_mark_of(int64_t seconds, cm_str name);
bool cm_store_write_blob(cm_store *store, cm_hash blob, cm_str bytes, cm_error *err);
/** Parses a record that was just read, and releases its bytes. The read holds the error. */
bool cm_store_parse_read(cm_backend_read *read, cm_record *record);
