// From addresses to functions, for a batch of crashes. image_lookup.h first finds which mapping
// each image has. The resolver then asks the frame caches, and looks the rest up in the mappings,
// which mappings.h keeps open for all threads. shared_blobs.h lets workers pass mappings to one
// another through Redis.
#pragma once

#include "cache/level.h"
#include "model/crash.h"
#include "resolve/mappings.h"

/** For one thread at a time. */
typedef struct cm_resolver cm_resolver;

/** Borrows all three. */
cm_resolver *cm_resolver_create(cm_mappings *mappings, cm_patience *patience,
                                cm_cache_tiers frames);
void cm_resolver_destroy(cm_resolver *resolver);

/** Whether every mapping that the crash needs was open as the batch began. */
bool cm_resolver_has_all_open(cm_resolver *resolver, const cm_crash *crash);
/** Adds a thread to the batch. Its crash's images must have their `symbols`. */
void cm_resolver_add(cm_resolver *resolver, const cm_crash *crash, cm_thread *thread,
                     cm_arena *arena);
/** Sets the `chains` of the threads that were added, and inserts their frames of tail calls, in at
 * most three round trips to Redis. An image whose mapping fails is marked as bad or unavailable,
 * and one whose download outlasts the patience as late. */
void cm_resolver_run(cm_resolver *resolver, cm_arena *arena);
/** Ends the batch, whose mappings may then be closed. The chains outlast that. */
void cm_resolver_release(cm_resolver *resolver);
