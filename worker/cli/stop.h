// Stopping cleanly on SIGTERM or SIGINT.
#pragma once

#include <stdbool.h>

/** After the first signal the process has 25 seconds to end by itself. A second ends it at once.
 *  It starts a thread. */
void cm_stop_on_signals(void);
/** Stops as a signal would. Any thread may call these two. */
void cm_stop_request(void);
bool cm_stop_is_requested(void);
