// The flags for symbol servers.
#pragma once

#include "fetch/fetch.h"
#include "symbols/limits.h"

extern const cm_flag cm_flag_source, cm_flag_source_timeout, cm_flag_source_max_size;
#define CM_SOURCE_FLAGS                                                                            \
    &cm_flag_source, &cm_flag_source_timeout, &cm_flag_source_max_size, &cm_flag_convert_memory,   \
        &cm_flag_convert_timeout

/** All zero is empty. */
typedef struct {
    cm_texts texts;
    cm_source *each;
    cm_remote_limits download;
    cm_limits conversion;
} cm_sources;

bool cm_sources_init(cm_sources *sources, const cm_arguments *args, cm_error *err);
void cm_sources_deinit(cm_sources *sources);
