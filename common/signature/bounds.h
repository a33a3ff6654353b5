// Where the part of a stack that says something about the crash starts and ends. Above it lie
// crash handlers, and below it what started the thread.
#pragma once

#include "signature/signing.h"

/** Sets `start`, `end` and what they rest on, and decides the calls outside them. */
void cm_signing_find_bounds(cm_signing *job);

/** Run it before the crashed thread is resolved, once its images have their owners. A frame under a
 *  signal trampoline is no return address, and only a mapping would say so otherwise. */
void cm_mark_interrupted_frames(const cm_crash *crash);
