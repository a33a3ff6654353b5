// Stopping cleanly on SIGTERM or SIGINT.
#pragma once

#include <stdbool.h>

typedef enum { CM_STOP_CUTS_KAFKA, CM_STOP_CUTS_REQUESTS } cm_stop_cuts;

/** After the first signal the process has 25 seconds to end by itself. A second ends it at once.
 *  `cuts` is the work that such an end reports as unfinished. It starts a thread. */
void cm_stop_on_signals(cm_stop_cuts cuts);
/** Stops as a signal would. Any thread may call these two. */
void cm_stop_request(void);
bool cm_stop_is_requested(void);
