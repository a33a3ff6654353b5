// Gives the system's version, the device, the GPU and the environment the same tags in every
// format.
#pragma once

#include "base/arena.h"
#include "model/crash.h"

/** Adds those that the crash lacks, from its other tags and its `os`. */
void cm_standard_tags_add(cm_crash *crash, cm_arena *arena);
