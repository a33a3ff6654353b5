#include "base/thread.h"

#include "base/log.h"
#include "base/memory.h"

enum { STACK_SIZE = 16 << 20, MOST_THREADS = 8 };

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

void cm_run_in_parallel(size_t most, void *(*work)(void *context), void *context) {
    cpu_set_t allowed;
    size_t cpus =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    size_t count = CM_MIN(CM_MIN(most, cpus), MOST_THREADS);
    pthread_t helpers[MOST_THREADS];
    for (size_t i = 1; i < count; i++)
        helpers[i] = cm_thread_start(work, context);
    work(context);
    for (size_t i = 1; i < count; i++)
        pthread_join(helpers[i], NULL);
}
