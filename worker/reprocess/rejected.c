#include "reprocess/rejected.h"

#include "base/log.h"
#include "consume/poison_check.h"

enum { HANG_MS = 30000 };

typedef struct {
    cm_reprocess_session *session;
    cm_poison_check *poison_check;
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
    cm_batch batch = {count, .suspects = UINT64_MAX};
    for (size_t i = 0; i < count; i++)
        batch.messages[i] = reports[i].message;
    uint64_t poison = 0;
    if (!cm_poison_check_batch(self->poison_check, &batch, &poison, NULL, NULL))
        return true;
    cm_kept_report harmless[CM_BATCH_MESSAGES];
    size_t harmless_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!(poison >> i & 1))
            harmless[harmless_count++] = reports[i];
    self->refused += count - harmless_count;
    return cm_reprocess_batch(self->session, harmless, harmless_count, has_result, self, err);
}

static bool read_all(void *context, cm_error *err) {
    recovery *self = context;
    cm_backlog *backlog = self->session->backlog;
    self->refused = self->session->held_for_key = 0;
    return backlog->read_rejected(backlog, take_batch, self, err);
}

bool cm_reprocess_rejected(cm_reprocess_session *session, char *const *child_environment,
                           cm_error *err) {
    recovery self = {
        session, .poison_check = cm_poison_check_create(child_environment, HANG_MS, session->stop)};
    cm_reprocess_renew_engine(session);
    bool ok = cm_reprocess_retry(session, read_all, &self, false, err);
    cm_poison_check_destroy(self.poison_check);
    if (!ok)
        return false;
    cm_log(CM_LOG_INFO, "published %zu of the rejected reports; %zu are still refused",
           session->published, self.refused);
    if (self.outage.code)
        return cm_fail(err, CM_UNAVAILABLE, "some could not be tried: %s", self.outage.text);
    return cm_reprocess_check_keys(session, err);
}
