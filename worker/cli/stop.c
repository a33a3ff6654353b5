#include "cli/stop.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"

// Kubernetes waits 30 seconds before it kills.
enum { GRACE_SECONDS = 25 };

static atomic_bool requested, signalled, is_out_of_time;
static sem_t out_of_time;
static const char *unfinished;

void cm_stop_request(void) {
    if (!atomic_exchange(&requested, true))
        alarm(GRACE_SECONDS);
}

bool cm_stop_is_requested(void) { return requested; }

// A signal handler may not log, so this thread does.
static void *end_when_out_of_time(void *context) {
    (void)context;
    while (sem_wait(&out_of_time) != 0)
        continue;
    cm_log(CM_LOG_ERROR, "stopped before %s", unfinished);
    _exit(1);
}

static void on_signal(int number) {
    int saved = errno;
    if (number != SIGALRM && !atomic_exchange(&signalled, true)) {
        cm_stop_request();
    } else if (atomic_exchange(&is_out_of_time, true)) {
        _exit(1); // Even the log is stuck.
    } else {
        alarm(1);
        sem_post(&out_of_time);
    }
    errno = saved;
}

void cm_stop_on_signals(cm_stop_cuts cuts) {
    unfinished = cuts == CM_STOP_CUTS_KAFKA
                     ? "Kafka confirmed everything; what was not committed will be read again"
                     : "the server had closed; open requests get no answer";
    sem_init(&out_of_time, 0, 0);
    pthread_detach(cm_thread_start(end_when_out_of_time, NULL));
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
}
