// Repeats in a stack, so that how deep a recursion went does not split a group.
#pragma once

#include "signature/globs.h"

/** A frame that counts for the signature. */
typedef struct {
    const cm_match_target *target;
    uint64_t identity; // As its call's.
    size_t position;   // Among all the frames, inlined ones too.
} cm_counted_frame;

/** Keeps one of each run of equal frames or blocks. Returns how many frames are left. */
size_t cm_fold_repeats(cm_counted_frame *frames, size_t count);
/** Keeps only the innermost cycle, from its alphabetically first name. Returns its size, or 0 if
 *  nothing repeats. */
size_t cm_keep_innermost_cycle(cm_counted_frame *frames, size_t count);
