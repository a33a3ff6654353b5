#include "consume/retention.h"

#include "base/log.h"
#include "base/thread.h"
#include "store/chunks.h"

enum { EVERY_MS = 60 * 60 * 1000 };

struct cm_retention {
    cm_store *store;
    unsigned days;
    cm_stop *stop;
    pthread_t thread;
};

static bool should_stop(void *stop) { return cm_stop_is_requested(stop); }

static void *run(void *context) {
    const cm_retention *self = context;
    do {
        size_t removed;
        cm_error err;
        if (!cm_store_remove_old_reports(self->store, self->days, should_stop, self->stop, &removed,
                                         &err))
            cm_log(CM_LOG_WARNING, "old reports were not removed: %s", err.text);
        CM_SCOPED(cm_chunks) abandoned = {.store = self->store};
        cm_chunks_list(&abandoned, &err); // The next upload tries again.
        if (removed)
            cm_log(CM_LOG_INFO, "removed %zu stored reports that were more than %u days old",
                   removed, self->days);
    } while (!cm_stop_wait(self->stop, EVERY_MS));
    return NULL;
}

cm_retention *cm_retention_create(cm_store *store, unsigned days, const cm_stop *stop) {
    if (!days)
        return NULL;
    cm_retention *retention = cm_alloc(1, sizeof *retention);
    *retention = (cm_retention){store, days, .stop = cm_stop_create(stop)};
    retention->thread = cm_thread_start(run, retention);
    return retention;
}

void cm_retention_destroy(cm_retention *retention) {
    if (!retention)
        return;
    cm_stop_request(retention->stop);
    pthread_join(retention->thread, NULL);
    cm_stop_destroy(retention->stop);
    free(retention);
}
