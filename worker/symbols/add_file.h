// One file into the store: every image in it, and in the archives that it holds.
#pragma once

#include "convert/convert.h"
#include "symbols/upload_client.h"

/** What became of one image, or of a file that gave none. It is flat, to pass between processes. */
typedef struct {
    char member[512]; // Its path inside an archive, or empty.
    cm_error fault;   // CM_UNSUPPORTED means that it is no debug file.
    cm_store_entry entry;
    cm_store_change change;
    char notes[1024];
    bool is_source_bundle; // The entry then has only its size and debug id.
    uint32_t source_count;
} cm_add_report;

typedef struct {
    cm_store *store; // One of these two is set.
    cm_upload_client *client;
    bool takes_sources; // The files of this machine that a mapping names go there too.
} cm_add_target;

typedef void (*cm_add_sink)(const cm_add_report *report, void *context);

/** Whether the first bytes are those of a debug file, an archive or a compressed file. */
bool cm_add_probe(cm_str head);
/** Passes on at least one report. A file that the store has seen is not converted again,
 *  unless the store is behind a server. */
void cm_add_file(cm_add_target target, const cm_debug_file *file, cm_add_sink sink, void *context);
