#pragma once

#include "base/arena.h"
#include "frame_trace/location.h"

/** Adds to `found` the frame's integers, pointers and enums, innermost inlined call first. */
void cm_variables_read(const cm_live_frame *frame, cm_arena *arena, cm_variables *found);
