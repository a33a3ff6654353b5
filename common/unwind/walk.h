// From a thread's registers and stack to its frames. For each frame, walk.c tries the steps of
// steps.h in turn: the image's unwind rule, then the call that led into a system library, then the
// frame pointer, then a scan of the stack. Every value that a step looks at is noted
// (dependencies.h), so known_walks.h can use a cached walk for another thread that shows the same.
#pragma once

#include "unwind/walker.h"

typedef struct {
    cm_module *module; // May be NULL.
    uint64_t address;  // An offset, where there is a module.
    uint8_t trust, walked;
    bool is_exact;
} cm_walked_frame;

typedef CM_VEC(cm_walked_frame) cm_walked_frames;

/** Replaces `frames`, and adds to `dependencies`, which say what is walked. `registers` is NULL, or
 * has room for those of every frame. */
void cm_walk(cm_walk_dependencies *dependencies, const cm_walk_sources *sources, size_t most_frames,
             cm_walked_frames *frames, cm_registers *registers);
