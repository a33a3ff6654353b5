// From a batch's dumps to their threads' frames, through the walk cache.
#pragma once

#include "cache/level.h"
#include "resolve/image_lookup.h"
#include "resolve/mappings.h"
#include "signature/rules.h"
#include "unwind/walk.h"

/** A thread's walk with each frame's registers. It has one frame more than a thread that is cut. */
typedef struct cm_kept_walk {
    cm_walked_frames frames;
    const cm_registers *registers;
} cm_kept_walk;

/** For one thread at a time. */
typedef struct cm_walk_stage cm_walk_stage;

/** Borrows all four. The image lookup must hold no batch while the stage runs. */
cm_walk_stage *cm_walk_stage_create(const cm_rules *rules, cm_image_lookup *image_lookup,
                                    cm_mappings *mappings, cm_patience *patience,
                                    cm_cache_tiers tiers);
void cm_walk_stage_destroy(cm_walk_stage *stage);

/** `is_waiting` gets set if the walk needs files that are being downloaded. `kept` is NULL, or
 *  has room for each thread's walk. The cache holds no registers, so the stage must then have none.
 */
void cm_walk_stage_add(cm_walk_stage *stage, cm_crash *crash, bool crashed_thread_only,
                       cm_kept_walk *kept, bool *is_waiting, cm_arena *arena);
/** Gives the crashes their frames and images. */
void cm_walk_stage_run(cm_walk_stage *stage, cm_arena *arena);
