// The files that `symbols add` works on.
#pragma once

#include "cli/arguments.h"

typedef struct {
    char *path;
    uint64_t size;
    bool is_named; // The user named it, so it is an error if it is no debug file.
} cm_found_file;

typedef CM_VEC(cm_found_file) cm_found_files;

void cm_found_files_deinit(cm_found_files *files);

/** Lists each file once, however many links lead to it. In folders it takes only what looks like a
 *  debug file or an archive, and never enters `store`. "-" is stdin. Prints what it cannot read,
 * and then returns false. */
bool cm_find_files(const cm_texts *paths, const char *store, bool as_json, cm_found_files *files);
