// The search for one image: among local files, and then on symbol servers. It converts what it
// finds, so it belongs in a child process.
#pragma once

#include "symbols/converter.h"

typedef struct {
    cm_image image;
    const cm_string_set *paths;
    const cm_sources *sources;
    uint64_t silent_sources; // A bit for each source that is not to be asked.
    cm_store *store;
} cm_local_search;

/** What a search found. It is flat, to pass between processes. */
typedef struct {
    char other_build[600]; // The first file that is of another build, with its id.
    char fault[600];       // Why a file could not be used.
    char notes[600];       // What the converter missed in a file of the right build.
    bool may_change;       // A server or the cache failed, so another try may do better.
    uint64_t silent_sources;
} cm_local_findings;

/** Appends to `watched` each path that it tried, with the state in which it was. */
void cm_local_search_run(const cm_local_search *search, cm_local_findings *found, cm_buf *watched);

/** Whether all those paths are still as they were. */
bool cm_local_search_still_holds(cm_str watched);
