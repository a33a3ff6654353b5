#include "process/stop.h"

#include <pthread.h>

#include "base/clock.h"

struct cm_stop {
    const cm_stop *parent;
    _Atomic bool is_requested;
};

// Requests are rare, so all tokens share these.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t requested = PTHREAD_COND_INITIALIZER;

cm_stop *cm_stop_create(const cm_stop *parent) {
    cm_stop *stop = cm_alloc(1, sizeof *stop);
    stop->parent = parent;
    return stop;
}

void cm_stop_destroy(cm_stop *stop) { free(stop); }

void cm_stop_request(cm_stop *stop) {
    pthread_mutex_lock(&lock);
    stop->is_requested = true;
    pthread_cond_broadcast(&requested);
    pthread_mutex_unlock(&lock);
}

bool cm_stop_is_requested(const cm_stop *stop) {
    while (stop && !stop->is_requested)
        stop = stop->parent;
    return stop != NULL;
}

bool cm_stop_wait(const cm_stop *stop, int64_t timeout_ms) {
    int64_t end_ms = cm_clock_ms() + timeout_ms;
    const struct timespec end = {end_ms / 1000, end_ms % 1000 * 1000000};
    pthread_mutex_lock(&lock);
    while (!cm_stop_is_requested(stop) &&
           pthread_cond_clockwait(&requested, &lock, CLOCK_MONOTONIC, &end) == 0)
        continue;
    pthread_mutex_unlock(&lock);
    return cm_stop_is_requested(stop);
}

void cm_stop_await(const cm_stop *stop) {
    while (!cm_stop_wait(stop, INT32_MAX))
        continue;
}
