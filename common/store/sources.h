// The source files that an image was built from. Only the page reads them.
#pragma once

#include "store/store.h"

/** `path` is as the debug file names it. */
bool cm_store_add_source(cm_store *store, const cm_debug_id *image, cm_str path, cm_str text,
                         cm_error *err);
bool cm_store_load_source(cm_store *store, const cm_debug_id *image, cm_str path, cm_file *text,
                          cm_error *err);
bool cm_store_has_sources(cm_store *store, const cm_debug_id *image);
bool cm_store_remove_sources(cm_store *store, const cm_debug_id *image, cm_error *err);
