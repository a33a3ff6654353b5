// A run of tail calls that is certain, as mappings and the frame cache hold it. A *record* is a
// list of paths, and has no zero byte. docs/symmap.md has the bytes.
#pragma once

#include "base/buf.h"

enum { CM_MOST_TAIL_CALLS = 16 };

/** A call's record says where the call leads: into a range of the same image, or else out of it.
 *  A function's record says from which exports it is reached. */
typedef struct {
    uint64_t start, size; // The range, if `size` is not 0.
    cm_str name;          // The import or the export. Empty if there are several imports.
    bool is_only_way_out; // Of the image, for the function that was called.
    size_t count;
    struct {
        uint64_t address; // The one after the jump, unless it is exact.
        bool exact;
    } jumps[CM_MOST_TAIL_CALLS]; // In the order in which they are taken.
} cm_tail_path;

/** Leaves the path out if the record would grow too long. */
void cm_tail_path_add(const cm_tail_path *path, cm_buf *record);
/** Takes the record's next path, which borrows its bytes. False at the end, or at damage. */
bool cm_tail_path_next(cm_str *record, cm_tail_path *path);
