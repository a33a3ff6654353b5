// From a batch's dumps to their threads' frames, through the walk cache.
#pragma once

#include "cache/level.h"
#include "resolve/image_lookup.h"
#include "resolve/mappings.h"

/** For one thread at a time. */
typedef struct cm_walk_stage cm_walk_stage;

/** Borrows all three. The catalog must hold no batch while the
 *  stage runs. */
cm_walk_stage *cm_walk_stage_create(cm_image_lookup *image_lookup, cm_mappings *mappings,
                                    cm_cache_tiers tiers);
void cm_walk_stage_destroy(cm_walk_stage *stage);

/** `is_waiting` gets set if the walk needs files that are being downloaded. */
void cm_walk_stage_add(cm_walk_stage *stage, cm_crash *crash, bool crashed_thread_only,
                       bool *is_waiting, cm_arena *arena);
/** Gives the crashes their frames and images. */
void cm_walk_stage_run(cm_walk_stage *stage, cm_arena *arena);
