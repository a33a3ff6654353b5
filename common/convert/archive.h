// Zip files (so APK, AAB and IPA too), tar files, Debian packages, cabinets, and compressed files.
// Nothing is unpacked under the names that an archive gives.
#pragma once

#include "base/error.h"
#include "base/str.h"

bool cm_archive_probe(cm_str head);

/** `name` is empty for the content of a compressed file. The bytes last only for the call. */
typedef void (*cm_archive_visit)(const char *name, cm_str bytes, void *context);

/** Visits the members whose first bytes `is_wanted` accepts. */
bool cm_archive_read(cm_str bytes, bool (*is_wanted)(cm_str head), size_t most_bytes,
                     cm_archive_visit visit, void *context, cm_error *err);
