// Brings an image's symbols from a symbol server into the store. paths.h says where each kind of
// server keeps them, and a claim in the store lets only one process download them. It converts what
// a server sent, so it belongs in a process that may be lost.
#pragma once

#include "fetch/paths.h"
#include "store/backend.h"
#include "store/store.h"

typedef struct {
    cm_source_kind kind;
    const char *location;
} cm_source;

/** Reads KIND=URL, which it borrows. */
bool cm_source_parse(const char *text, cm_source *source, cm_error *err);

/** Fails with CM_NOT_FOUND if the source does not have the image, CM_UNAVAILABLE if it or the store
 *  did not answer, and otherwise because what it sent is of no use. With no
 *  `stall_seconds`, it waits as long as is usual for the kind of source. */
bool cm_fetch(const cm_source *source, const cm_remote_limits *limits, const cm_image *image,
              cm_store *store, cm_store_entry *entry, cm_error *err);

/** Whether the store has all that is wanted of the image. If it has a part, `entry` is that part.
 */
bool cm_fetch_find(cm_store *store, const cm_image *image, cm_store_entry *entry, cm_error *err);
