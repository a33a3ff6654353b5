#include "cli/stop.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

// Kubernetes waits 30 seconds before it kills.
enum { GRACE_SECONDS = 25 };

static atomic_bool requested, signalled;

void cm_stop_request(void) {
    if (!atomic_exchange(&requested, true))
        alarm(GRACE_SECONDS);
}

bool cm_stop_is_requested(void) { return requested; }

static void on_signal(int number) {
    static const char text[] = "crashmill: stopped before Kafka confirmed everything; "
                               "what was not committed will be read again\n";
    if (number != SIGALRM && !atomic_exchange(&signalled, true)) {
        cm_stop_request();
        return;
    }
    ssize_t ignored = write(STDERR_FILENO, text, sizeof text - 1);
    (void)ignored;
    _exit(1);
}

void cm_stop_on_signals(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
}
