// What the signer made of each frame of the crashed thread, for `crashmill explain`.
#pragma once

#include "render/result.h"
#include "signature/calls.h"

typedef struct {
    const cm_call *calls;
    size_t count;
    size_t sure_frames; // The signer was not shown the frames after these.
} cm_decisions;

/** The crashed thread must have its chains. */
void cm_render_decisions(const cm_result *result, cm_decisions decisions, bool as_json,
                         cm_buf *out);
