// From a batch's threads to their rendered frames and verdicts, through the whole-thread cache.
#pragma once

#include "resolve/resolver.h"
#include "signature/signature.h"

/** Where one thread's outcome goes. */
typedef struct {
    cm_crash *crash;
    size_t thread;
    cm_str *frames_json;
    cm_verdict *verdict;     // NULL for every thread but the crashed one.
    cm_decisions *decisions; // May be NULL. The cache does not hold them.
} cm_thread_task;

/** For one thread at a time. */
typedef struct cm_thread_stage cm_thread_stage;

/** Borrows all three. With no memory tier, every thread gets its chains. */
cm_thread_stage *cm_thread_stage_create(const cm_rules *rules, cm_resolver *resolver,
                                        cm_cache_tiers tiers);
void cm_thread_stage_destroy(cm_thread_stage *stage);

/** Whether a run with this crash may make round trips, which more crashes could share. */
bool cm_thread_stage_may_ask_redis(cm_thread_stage *stage, const cm_crash *crash);
void cm_thread_stage_add(cm_thread_stage *stage, cm_thread_task task, cm_arena *arena);
void cm_thread_stage_run(cm_thread_stage *stage, cm_arena *arena);
