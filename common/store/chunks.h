// The pieces of debug files that are being uploaded. They wait in the store, since each may reach
// another server. A store may be public, so they are encrypted under the uploader's token.
#pragma once

#include "base/string_map.h"
#include "store/store.h"

enum { CM_CHUNK_BYTES = 8 << 20 };

/** A SHA-1 in lower-case hex, by which uploaders name chunks and files. */
typedef struct {
    char hex[41];
} cm_sha1;

bool cm_sha1_parse(cm_str text, cm_sha1 *sha1);
cm_sha1 cm_sha1_of(cm_str bytes);

/** Set the first two. Only those who have the same token see each other's chunks. */
typedef struct {
    cm_store *store;
    cm_str token;
    cm_string_map days; // The day of each chunk that cm_chunks_list found, by its name.
} cm_chunks;

static inline void cm_chunks_deinit(cm_chunks *self) { cm_string_map_deinit(&self->days); }

bool cm_chunks_put(cm_chunks *self, cm_str bytes, cm_error *err);
/** Call it before those below. It removes everyone's chunks of the day before yesterday. */
bool cm_chunks_list(cm_chunks *self, cm_error *err);
bool cm_chunks_has(const cm_chunks *self, const cm_sha1 *chunk);
/** Appends it. One that is gone or damaged fails with CM_NOT_FOUND, and must be sent again. */
bool cm_chunks_get(cm_chunks *self, const cm_sha1 *chunk, cm_buf *out, cm_error *err);
void cm_chunks_remove(cm_chunks *self, const cm_sha1 *chunk);
