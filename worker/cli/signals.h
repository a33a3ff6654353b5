// Stopping cleanly on SIGTERM or SIGINT.
#pragma once

#include "process/stop.h"

typedef enum { CM_STOP_CUTS_QUEUE, CM_STOP_CUTS_REQUESTS } cm_stop_cuts;

/** Gives the token that the first signal requests. From any request on, the process has 25 seconds
 *  to end by itself, and a second signal ends it at once. `cuts` is the work that such an end
 *  reports as unfinished. Call it once. It starts a thread. */
cm_stop *cm_stop_on_signals(cm_stop_cuts cuts);
