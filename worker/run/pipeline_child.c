#include "run/pipeline_child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/thread.h"
#include "http/monitor.h"
#include "process/heap.h"
#include "reprocess/reprocess.h"

// After so long with no report the worker starts afresh, which gives its caches' memory back.
enum { REST_AFTER_MS = 10000 };

typedef struct {
    cm_reprocess_config config;
    cm_stop *stop;
    cm_worker_end end;
    cm_error err;
} reprocessor;

bool cm_pipeline_child_attach(pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setsid(); // Ctrl-C is for the parent, which passes it on.
    return getppid() == parent;
}

static void *reprocess(void *context) {
    reprocessor *self = context;
    self->end = cm_reprocess_run(&self->config, self->stop, &self->err);
    cm_stop_request(self->stop);
    return NULL;
}

static bool is_running(const void *stop) { return !cm_stop_is_requested(stop); }

cm_worker_end cm_pipeline_child_run(const cm_worker_config *config, cm_stop *stop, cm_error *err) {
    static cm_worker_config worker; // Threads that are stuck go on using these two.
    static reprocessor watcher;
    const char *address = config->metrics_address;
    CM_AUTO(cm_monitor)
    monitor = address ? cm_monitor_create(address, is_running, stop, err) : NULL;
    if (address && !monitor)
        return CM_WORKER_FAILED;
    worker = *config;
    worker.metrics_address = NULL;
    worker.idle_limit_ms = REST_AFTER_MS;
    watcher = (reprocessor){{config->queue, config->settings, config->downloads,
                             config->child_environment, config->hang_ms, .takes_pending = true,
                             .watches = true},
                            .stop = stop};
    pthread_t thread = cm_thread_start(reprocess, &watcher);
    cm_worker_end end = CM_WORKER_DONE;
    while (end == CM_WORKER_DONE && !cm_stop_is_requested(stop)) {
        end = cm_worker_run(&worker, stop, err);
        cm_heap_trim();
    }
    if (end == CM_WORKER_STUCK)
        return end;
    cm_stop_request(stop);
    pthread_join(thread, NULL);
    if (watcher.end == CM_WORKER_DONE)
        return end;
    *err = watcher.err;
    return watcher.end;
}
