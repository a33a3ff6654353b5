// What signing takes from a crash besides its crashed thread's frames and images.
#pragma once

#include "model/crash.h"

/** A number that differs between two crashes if their equal threads may be signed differently. */
uint32_t cm_signing_facts(const cm_crash *crash);

/** Whether the program tried to run this address, which lies in no image, and could not. Generated
 *  code lies in no image too, but it faults on some other address. */
bool cm_frame_is_bad_call(const cm_crash *crash, const cm_frame *frame);

typedef enum { CM_TRAMPOLINE_NO, CM_TRAMPOLINE_MAYBE, CM_TRAMPOLINE_LIKELY } cm_trampoline_odds;

/** Whether a frame with no name, which called another image, is the system's way into a signal
 *  handler. A callback, such as qsort's, has such a caller too. Another frame must follow it. */
cm_trampoline_odds cm_frame_trampoline_odds(const cm_crash *crash, const cm_frame *frame);
