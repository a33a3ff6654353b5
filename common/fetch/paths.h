// Where each kind of symbol server keeps an image's files.
#pragma once

#include "base/string_set.h"
#include "model/crash.h"
#include "symmap/info.h"

typedef enum {
    CM_SOURCE_DEBUGINFOD,
    CM_SOURCE_SYMSRV,
    CM_SOURCE_BREAKPAD,
    CM_SOURCE_S3, // Any of the layouts.
    CM_SOURCE_KIND_COUNT,
} cm_source_kind;

/** All that an image's ids may mean. Each field may be empty. */
typedef struct {
    cm_id code_id;
    cm_debug_id debug_ids[2];
    cm_str name, debug_name; // Safe as a part of a path.
} cm_wanted_image;

cm_wanted_image cm_wanted_image_of(const cm_image *image);
/** Whether a file with these ids is of the wanted build. */
bool cm_wanted_image_is(const cm_wanted_image *wanted, const cm_symmap_info *info);
/** Adds relative paths, the best first. */
void cm_source_paths(cm_source_kind kind, const cm_wanted_image *wanted, cm_string_set *paths);
