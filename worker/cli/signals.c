#include "cli/signals.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

// Kubernetes waits 30 seconds before it kills.
enum { GRACE_MS = 25000, LOOK_EVERY_MS = 500 };

static sem_t signals;
static const char *unfinished;

static bool await_signal(int64_t timeout_ms) {
    int64_t end_ms = cm_clock_ms() + timeout_ms;
    const struct timespec end = {end_ms / 1000, end_ms % 1000 * 1000000};
    return TEMP_FAILURE_RETRY(sem_clockwait(&signals, CLOCK_MONOTONIC, &end)) == 0;
}

// A signal handler may neither lock nor log, so this thread does.
static void *watch(void *stop) {
    int count = 0;
    while (!count && !cm_stop_is_requested(stop))
        count += await_signal(LOOK_EVERY_MS);
    cm_stop_request(stop);
    int64_t end_ms = cm_clock_ms() + GRACE_MS;
    while (count < 2 && await_signal(end_ms - cm_clock_ms()))
        count++;
    alarm(1); // In case even the log is stuck.
    cm_log(CM_LOG_ERROR, "stopped before %s", unfinished);
    _exit(1);
}

static void on_signal(int number) {
    if (number == SIGALRM)
        _exit(1);
    int saved = errno;
    sem_post(&signals);
    errno = saved;
}

cm_stop *cm_stop_on_signals(cm_stop_cuts cuts) {
    cm_stop *stop = cm_stop_create(NULL); // The thread keeps it for as long as the process lives.
    unfinished = cuts == CM_STOP_CUTS_QUEUE
                     ? "the queue confirmed everything; what was not committed will be read again"
                     : "the server had closed; open requests get no answer";
    sem_init(&signals, 0, 0);
    pthread_detach(cm_thread_start(watch, stop));
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    return stop;
}
