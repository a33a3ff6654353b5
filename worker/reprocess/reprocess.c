#include "reprocess/reprocess.h"

#include "reprocess/pending.h"
#include "reprocess/rejected.h"

bool cm_reprocess_run(const cm_reprocess_config *config, const cm_stop *stop, cm_error *err) {
    cm_reprocess_session session = {config->settings, config->downloads, stop,
                                    .stamp = cm_stamp_of_settings(config->settings)};
    const cm_backlog_config backlog = {&session.stamp, config->takes_rejected};
    session.backlog = config->queue->open_backlog(config->queue, &backlog, stop, err);
    if (!session.backlog)
        return false;
    session.has_warned = cm_stamp_differs(&session.stamp, &session.backlog->workers_stamp);
    cm_stamp_warn(&session.stamp, &session.backlog->workers_stamp, "a worker");
    bool ok = true;
    if (config->takes_rejected)
        ok = cm_reprocess_rejected(&session, config->child_environment, err);
    if (ok && config->takes_pending)
        ok = cm_reprocess_pending(&session, config->watches, err);
    cm_pipeline_destroy(session.pipeline);
    cm_engine_destroy(session.engine);
    session.backlog->close(session.backlog);
    return ok;
}
