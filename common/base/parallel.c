#include "base/parallel.h"

#include <sched.h>

#include "base/memory.h"
#include "base/thread.h"

enum { MOST_THREADS = 8 };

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
