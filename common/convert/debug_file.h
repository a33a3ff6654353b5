// What goes into a conversion, and what comes out.
#pragma once

#include "base/file.h"
#include "symmap/info.h"

/** Raise it when a reader gives better answers, so that a new upload replaces the old mapping. */
enum { CM_CONVERTER_VERSION = 4 };

typedef struct {
    cm_str bytes;
    const char *path; // Names the image where the file does not.
    bool is_local;    // The user's own file, so the paths that it names may be opened.
    /** Gets a part that the file names by build id. May be NULL. */
    bool (*fetch)(void *context, const cm_id *build_id, cm_file *part);
    /** Hears of each path that a part is looked for at, before it is opened. May be NULL. */
    void (*on_open)(void *context, const char *path);
    void *context;
} cm_debug_file;

typedef struct {
    cm_str mapping; // A `.symmap` file, with the image's unwind rules attached.
    const cm_symmap_info *info;
    cm_str notes; // What the user should know, such as what the file lacks. May be empty.
} cm_converted;

/** Takes one image's mapping, which lasts only for the call. */
typedef bool (*cm_converted_sink)(const cm_converted *converted, void *context, cm_error *err);
