#pragma once

#include <pthread.h>

/** Starts a thread with a stack that the demanglers fit in. Failing to ends the process. */
pthread_t cm_thread_start(void *(*run)(void *), void *context);
