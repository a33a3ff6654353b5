// The cache's entry for a first frame: the latest few walks that began there, each with its
// dependencies.
#pragma once

#include "base/hash.h"
#include "unwind/walk.h"

/** Raise it when the same thread gives another walk. */
enum { CM_WALK_FORMAT = 3 };

/** A hash of an image's id and name, of its files in the store, and of whether it is the system's.
 */
typedef cm_hash (*cm_module_stamp)(cm_module *module, void *context);

/** False for a thread that starts in no image, or in one that has no id. */
bool cm_known_walks_key(const cm_thread_context *thread, size_t most_frames, cm_hash *key);

/** Replaces `frames` with the walk that holds for this thread, if there is one. */
bool cm_known_walks_find(cm_str entry, const cm_thread_context *thread, cm_module_stamp stamp,
                         void *context, cm_walked_frames *frames);
/** Writes an entry with this walk and the newest of the others. False if the walk cannot be kept.
 */
bool cm_known_walks_add(cm_str entry, cm_walk_dependencies *dependencies,
                        const cm_walked_frames *frames, cm_module_stamp stamp, void *context,
                        cm_buf *out);
