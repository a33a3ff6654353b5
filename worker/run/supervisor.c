#include "run/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "process/spawn.h"

enum { LOOK_EVERY_MS = 250, FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 4000, SOUND_AFTER_MS = 10000 };

static void run_child(char *const *environment, const cm_stop *stop) {
    char parent[16];
    snprintf(parent, sizeof parent, "%d", getpid());
    char *const words[] = {"crashmill", "run", "--pipeline-of", parent, NULL};
    pid_t child;
    int status = 0, cause = cm_spawn_self(words, environment, -1, -1, true, &child);
    if (cause) {
        cm_log(CM_LOG_ERROR, "cannot start the pipeline's process: %s", strerror(cause));
        return;
    }
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (cm_stop_wait(stop, LOOK_EVERY_MS)) {
            kill(child, SIGTERM);
            TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
            return;
        }
    }
    if (!cm_stop_is_requested(stop))
        cm_log(CM_LOG_ERROR,
               "the pipeline's process ended with %s, and starts again; reports wait for it",
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "an exit");
}

void cm_supervise_pipeline(char *const *environment, const cm_stop *stop) {
    for (int64_t pause_ms = 0; !cm_stop_wait(stop, pause_ms);) {
        int64_t start_ms = cm_clock_ms();
        run_child(environment, stop);
        bool was_sound = cm_clock_ms() - start_ms > SOUND_AFTER_MS;
        pause_ms = was_sound || !pause_ms ? FIRST_PAUSE_MS : CM_MIN(2 * pause_ms, LONGEST_PAUSE_MS);
    }
}
