// The id that crashes with no signature share, if they happened at one place of one build.
#pragma once

#include "model/verdict.h"

/** Sets the `unresolved_id` of a failure. The crashed thread's images must have their owners. It
 *  needs no chains. */
void cm_verdict_set_unresolved_id(cm_verdict *verdict, const cm_crash *crash);
