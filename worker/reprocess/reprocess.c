#include "reprocess/reprocess.h"

#include "base/thread.h"
#include "consume/use_log.h"
#include "reprocess/pending.h"
#include "reprocess/rejected.h"

enum { STEP_MS = 250 };

typedef struct {
    const cm_reprocess_config *config;
    cm_reprocess_session session;
    cm_stop *ended;
    bool ok;
    cm_error err;
} reprocessor;

static bool run_backlog(const cm_reprocess_config *config, cm_reprocess_session *session,
                        cm_error *err) {
    const cm_backlog_config backlog = {&session->stamp, config->takes_rejected};
    session->backlog = config->queue->open_backlog(config->queue, &backlog, session->stop, err);
    if (!session->backlog)
        return false;
    session->has_warned = cm_stamp_differs(&session->stamp, &session->backlog->workers_stamp);
    cm_stamp_warn(&session->stamp, &session->backlog->workers_stamp, "a worker");
    session->poison_check =
        cm_poison_check_create(config->child_environment, config->hang_ms, session->stop);
    CM_AUTO(cm_use_log) use_log = cm_use_log_create(config->settings->store);
    bool ok = !config->takes_rejected || cm_reprocess_rejected(session, err);
    if (ok && config->takes_pending)
        ok = cm_reprocess_pending(session, config->watches, err);
    cm_poison_check_destroy(session->poison_check);
    cm_pipeline_destroy(session->pipeline);
    cm_engine_destroy(session->engine);
    session->backlog->close(session->backlog);
    return ok;
}

static void *work(void *context) {
    reprocessor *self = context;
    cm_waiting_show(&self->session.watch.waiting);
    self->ok = run_backlog(self->config, &self->session, &self->err);
    cm_stop_request(self->ended);
    return NULL;
}

cm_worker_end cm_reprocess_run(const cm_reprocess_config *config, const cm_stop *stop,
                               cm_error *err) {
    reprocessor *self = cm_alloc(1, sizeof *self);
    *self = (reprocessor){config,
                          {config->settings, config->downloads, stop,
                           .stamp = cm_stamp_of_settings(config->settings)},
                          .ended = cm_stop_create(NULL)};
    pthread_t thread = cm_thread_start(work, self);
    while (!cm_stop_wait(self->ended, STEP_MS)) {
        if (cm_hang_watch_stuck_ms(&self->session.watch, STEP_MS) < config->hang_ms)
            continue;
        cm_error_set(err, CM_UNAVAILABLE,
                     "a waiting report has taken longer than --hang-timeout, so this process "
                     "exits; the next one will try it in a child process");
        return CM_WORKER_STUCK;
    }
    pthread_join(thread, NULL);
    cm_worker_end end = self->ok ? CM_WORKER_DONE : CM_WORKER_FAILED;
    *err = self->err;
    cm_stop_destroy(self->ended);
    free(self);
    return end;
}
