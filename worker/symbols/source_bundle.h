// Sentry's source bundles: a short header, and a zip file whose manifest names each source's path.
#pragma once

#include "store/store.h"

enum { CM_MOST_SOURCE_BYTES = 256 << 20 };

static inline bool cm_source_bundle_probe(cm_str head) { return cm_str_starts(head, "SYSB"); }

/** It writes nothing unless the whole bundle is sound. With no `store` it only checks and counts.
 *  What it unpacks to is taken from `room`. */
bool cm_source_bundle_add(cm_store *store, cm_str bytes, size_t *room, cm_debug_id *image,
                          uint32_t *count, cm_error *err);
/** Appends a bundle of those source files that the mapping names and this machine has. */
bool cm_source_bundle_collect(cm_str mapping, cm_buf *out, cm_error *err);
