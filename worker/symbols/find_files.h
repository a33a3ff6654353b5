// The files that `symbols add` works on.
#pragma once

#include <stdbool.h>

#include "base/memory.h"

typedef struct {
    char *path;
    uint64_t size;
    bool is_named; // The user named it, so it is an error if it is no debug file.
} cm_found_file;

typedef CM_VEC(cm_found_file) cm_found_files;

void cm_found_files_deinit(cm_found_files *files);

/** Lists each file once, however many links lead to it. In folders it takes only what looks like a
 *  debug file or an archive, and never enters `store`. "-" is stdin. Paths that cannot be read
 *  come first, as named files, so that opening them reports the cause. The caller owns the list. */
cm_found_files cm_find_files(const cm_texts *paths, const char *store);
