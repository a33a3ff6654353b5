// The passages of a long log that may belong to a crash report.
#pragma once

#include "base/arena.h"

/** Leaves out the whole lines that are far from anything that looks like a frame or a listed image.
 *  A short text comes back as it is. The excerpt borrows the text or the arena. */
cm_str cm_excerpt_of(cm_str text, cm_arena *arena);
