// From a thread's registers and stack to its frames: by rules, else frame pointers, else scanning.
#pragma once

#include "symmap/reader.h"
#include "symmap/unwind_reader.h"
#include "unwind/dependencies.h"

/** Where a walk gets an image's files. Each gives NULL for an image that has none. */
typedef struct {
    cm_unwind_table *(*rules)(cm_module *module, void *context);
    cm_symmap *(*mapping)(cm_module *module, void *context);
    void *context;
} cm_walk_sources;

typedef struct {
    cm_module *module; // May be NULL.
    uint64_t address;  // An offset, where there is a module.
    uint8_t trust, walked;
    bool is_exact;
} cm_walked_frame;

typedef CM_VEC(cm_walked_frame) cm_walked_frames;

/** Replaces `frames`, and adds to `evidence`, which says what is walked. `registers` is NULL, or
 * has room for those of every frame. */
void cm_walk(cm_walk_dependencies *dependencies, const cm_walk_sources *sources, size_t most_frames,
             cm_walked_frames *frames, cm_registers *registers);
