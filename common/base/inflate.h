// gzip, zlib, zstd and xz data, told apart by content.
#pragma once

#include "base/buf.h"
#include "base/error.h"

/** Whether the bytes start as a gzip, zstd or xz file does. */
bool cm_inflate_probe(cm_str bytes);

/** Appends the inflated bytes. Fails with CM_TOO_LARGE as soon as they pass `limit`. */
bool cm_inflate(cm_str bytes, size_t limit, cm_buf *out, cm_error *err);
