// symbols/ fills the store. This header adds files: it finds them (find_files.h), and gives each a
// child process that converts it (add_file.h) and writes to the store or to a `crashmill serve`
// (upload_client.h). downloads.h gets what reports lack from symbol servers, in the background.
// converter.h holds the limits of all those children.
#pragma once

#include "symbols/add_file.h"
#include "symbols/converter.h"

typedef struct {
    cm_converter_config converter;
    const char *upload_token; // With it, an http or https store is a `crashmill serve`.
    const char *stdin_name;
    bool keeps_sources;
    uint64_t jobs; // How many files are converted at once, from 1 to CM_MOST_CHILDREN.
    /** Gets each image and each fault, in the order of the files. `source` is the file's path, with
     *  "!" before a path inside an archive. */
    void (*report)(const char *source, const cm_add_report *report, void *context);
    void (*progress)(size_t files_done, size_t files, double share_of_bytes, void *context);
    void *context;
} cm_add_config;

/** A path is a file, a folder, or "-" for stdin. It fails only if it cannot begin: a file's fault
 *  is reported. The process must have only one thread. */
bool cm_symbols_add(const cm_add_config *config, const cm_texts *paths, cm_error *err);
