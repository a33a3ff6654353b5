// The flags for symbol servers, and for the limits on converting a file.
#pragma once

#include "cli/arguments.h"
#include "symbols/downloads.h"

extern const cm_flag cm_flag_existing_store, cm_flag_source, cm_flag_source_timeout,
    cm_flag_source_max_size, cm_flag_convert_memory, cm_flag_convert_timeout;
#define CM_SOURCE_FLAGS                                                                            \
    &cm_flag_source, &cm_flag_source_timeout, &cm_flag_source_max_size, &cm_flag_convert_memory,   \
        &cm_flag_convert_timeout

// What these three make borrows `args`. They read --store too.
bool cm_converter_from_flags(const cm_arguments *args, cm_converter_config *config, cm_error *err);
/** The caller deinitialises `sources`, also after a failure. */
bool cm_sources_init(cm_sources *sources, const cm_arguments *args, cm_error *err);
/** Without --source, it succeeds and leaves `downloads` alone. */
bool cm_downloads_from_flags(const cm_arguments *args, const cm_stop *stop,
                             cm_downloads **downloads, cm_error *err);
