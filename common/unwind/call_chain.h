// Tells a live return address from a stale one, by whether its callers fit the image's calls.
#pragma once

#include "unwind/steps.h"

enum { CM_LONGEST_CHAIN = 32 };

typedef enum {
    CM_CHAIN_BROKEN,
    CM_CHAIN_WHOLE,   // It reaches `main`, a fault or the outermost frame, or is long.
    CM_CHAIN_LIBRARY, // It reaches an image whose calls are not known.
} cm_chain_end;

typedef struct {
    cm_chain_end end;
    cm_module *library;
    uint64_t live_sp; // Of the first frame whose call cannot have returned, or UINT64_MAX.
    size_t count;
    uint64_t sps[CM_LONGEST_CHAIN]; // Of its frames' callers.
} cm_chain_of_calls;

/** Follows the rules from this frame, while each caller's call can lead to its callee. */
void cm_chain_follow(const cm_walker *walker, cm_frame_state frame, cm_chain_of_calls *chain);

/** Whether the address follows a call that may lead out of its image. */
bool cm_follows_call_to_library(const cm_walker *walker, cm_word_class address, cm_call_site *site);
/** Whether the frame is `main`, or a function that it ended in. */
bool cm_frame_is_main(const cm_walker *walker, const cm_frame_state *frame);

/** For a frame whose rule needs a register that a library with no rules hid: the frame pointer on
 *  x86-64, or the stack pointer on arm64. It gives the frame that register. */
cm_caller cm_step_with_lost_register(const cm_walker *walker, cm_str rule, cm_frame_state *frame,
                                     cm_frame_state *caller);
