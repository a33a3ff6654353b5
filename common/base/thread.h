// Starting threads.
#pragma once

#include <pthread.h>

/** Starts a thread with a stack that the demanglers fit in. Failing to ends the process. */
pthread_t cm_thread_start(void *(*run)(void *), void *context);

/** Runs `work` on this thread and on others at once, and waits for all of them. There are at most
 *  `most` in all, and no more than the CPUs. They must share out the work among themselves. */
void cm_run_in_parallel(size_t most, void *(*work)(void *context), void *context);
