// Tells a thread that hangs on one report from one that is busy, or waits for another service.
#pragma once

#include <stdint.h>

#include "base/waiting.h"

/** All zero is a thread that is at rest. */
typedef struct {
    _Atomic uint64_t steps; // The thread counts one as it enters the pipeline, and as it leaves.
    cm_waiting waiting;     // The thread shows it.
    uint64_t steps_seen;
    int64_t stuck_ms;
} cm_hang_watch;

/** How long the thread has been busy with one report, adding `elapsed_ms` since the last call. For
 *  one other thread. */
int64_t cm_hang_watch_stuck_ms(cm_hang_watch *watch, int64_t elapsed_ms);
