#include "reprocess/rejected.h"

#include "base/log.h"

typedef struct {
    cm_reprocess_session *session;
    size_t refused;
    cm_error outage; // Of the store, which may hold some of the reports.
} recovery;

static bool has_result(const cm_kept_report *report, const cm_outcome *outcome, void *context) {
    (void)report;
    recovery *self = context;
    if (outcome->refusal && outcome->refusal->code == CM_UNAVAILABLE)
        self->outage = *outcome->refusal;
    self->refused += outcome->refusal != NULL;
    return outcome->verdict != NULL;
}

// Any of them may be one that brings down whatever reads it, so all are suspects.
static bool take_batch(const cm_kept_report *reports, size_t count, void *context, cm_error *err) {
    recovery *self = context;
    cm_kept_report harmless[CM_BATCH_MESSAGES];
    size_t harmless_count;
    if (!cm_reprocess_sift(self->session, reports, count, harmless, &harmless_count, NULL, NULL))
        return true;
    self->refused += count - harmless_count;
    return cm_reprocess_batch(self->session, harmless, harmless_count, has_result, self, err);
}

static bool read_all(void *context, cm_error *err) {
    recovery *self = context;
    cm_backlog *backlog = self->session->backlog;
    self->refused = self->session->held_for_key = 0;
    return backlog->read_rejected(backlog, take_batch, self, err);
}

bool cm_reprocess_rejected(cm_reprocess_session *session, cm_error *err) {
    recovery self = {.session = session};
    cm_reprocess_renew_engine(session);
    if (!cm_reprocess_retry(session, read_all, &self, false, err))
        return false;
    cm_log(CM_LOG_INFO, "published %zu of the rejected reports; %zu are still refused",
           session->published, self.refused);
    if (self.outage.code)
        return cm_fail(err, CM_UNAVAILABLE, "some could not be tried: %s", self.outage.text);
    return cm_reprocess_check_keys(session, err);
}
