#include "base/thread.h"

#include <stdlib.h>

#include "base/log.h"

enum { STACK_SIZE = 16 << 20 };

pthread_t cm_thread_start(void *(*run)(void *), void *context) {
    pthread_attr_t settings;
    pthread_attr_init(&settings);
    pthread_attr_setstacksize(&settings, STACK_SIZE);
    pthread_t thread;
    if (pthread_create(&thread, &settings, run, context) != 0) {
        cm_log(CM_LOG_ERROR, "the system allows no more threads");
        abort();
    }
    pthread_attr_destroy(&settings);
    return thread;
}
