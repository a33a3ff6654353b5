// The choice between our walk of a dump's stack and the client's own.
#pragma once

#include "model/client_stack.h"
#include "pipeline/walks.h"

/** Continues each walked thread with the client's frames, where those are better. A walk in `kept`,
 *  which may be NULL, then ends where they start. */
void cm_client_stacks_apply(cm_client_stacks stacks, cm_crash *crash, cm_kept_walk *kept,
                            cm_arena *arena);
