// A crash as JSON results show it, without personal data and secrets. text.h finds those in any
// text, and names.h knows the names of values that are private. Signatures are made first, so
// masking never changes one.
#pragma once

#include "base/arena.h"
#include "model/crash.h"

/** A copy with its texts, tags and threads' names and ids masked, and without tags that hold
 * Sentry's event. It borrows from `crash` and the arena. Frames are not copied: their renderer
 * masks the files that a report names. */
cm_crash cm_mask_crash(const cm_crash *crash, cm_arena *arena);
