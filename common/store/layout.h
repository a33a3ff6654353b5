// What the files that make up the store share.
#pragma once

#include "store/backend.h"
#include "store/local_copies.h"
#include "store/store.h"

struct cm_store {
    cm_backend *backend;
    cm_local_copies copies;
};

/** `hex` must be an id or a hash that we parsed, never a report's own text. */
cm_store_key cm_store_key_of(const char *folder, const char *hex);
bool cm_store_write_blob(cm_store *store, cm_hash blob, cm_str bytes, cm_error *err);
/** Parses a record that was just read, and releases its bytes. The read holds the error. */
bool cm_store_parse_read(cm_backend_read *read, cm_record *record);
