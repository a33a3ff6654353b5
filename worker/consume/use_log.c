#include "consume/use_log.h"

#include "base/log.h"
#include "base/thread.h"
#include "process/stop.h"

enum { EVERY_MS = 2000, AFTER_REFUSAL_MS = 10 * 60 * 1000 };

struct cm_use_log {
    cm_store *store;
    cm_stop *stop;
    pthread_t thread;
};

static void *run(void *context) {
    const cm_use_log *self = context;
    bool has_warned = false, is_last = false;
    for (int64_t pause_ms = EVERY_MS; !is_last;) {
        is_last = cm_stop_wait(self->stop, pause_ms);
        cm_error err;
        bool is_refused = !cm_store_save_uses(self->store, &err) && err.code == CM_DENIED;
        if (is_refused && !has_warned)
            cm_log(CM_LOG_INFO, "'symbols prune' will not know which images this process uses: %s",
                   err.text);
        has_warned |= is_refused;
        pause_ms = is_refused ? AFTER_REFUSAL_MS : EVERY_MS;
    }
    return NULL;
}

cm_use_log *cm_use_log_create(cm_store *store) {
    cm_use_log *log = cm_alloc(1, sizeof *log);
    *log = (cm_use_log){store, .stop = cm_stop_create(NULL)};
    log->thread = cm_thread_start(run, log);
    return log;
}

void cm_use_log_destroy(cm_use_log *log) {
    if (!log)
        return;
    cm_stop_request(log->stop);
    pthread_join(log->thread, NULL);
    cm_stop_destroy(log->stop);
    free(log);
}
