// The paths of a store's files.
#pragma once

#include "base/str.h"

typedef struct {
    char text[320];
} cm_store_key;

/** `hex` must be an id or a hash that we parsed, never a report's own text. */
cm_store_key cm_store_key_of(const char *folder, const char *hex);
/** A stored report has a mark in the folder of the day that it came on, which tells its age. */
cm_store_key cm_store_mark_of(int64_t seconds, cm_str name);
