#include "reprocess/rejected.h"

#include "base/log.h"
#include "consume/poison_check.h"

enum { HANG_MS = 30000 };

typedef struct {
    cm_reprocess_session *session;
    cm_topic_reader *reader;
    cm_poison_check *trials;
    cm_offset_ranges ranges;
    size_t refused;
    cm_error outage; // Of the store, which may hold some of the reports.
} recovery;

static void recovery_deinit(recovery *self) {
    cm_topic_reader_destroy(self->reader);
    cm_poison_check_destroy(self->trials);
    free(self->ranges.items);
}

// Any of them may be one that brings down whatever reads it, so a child process tries them first.
// Returns how many are harmless, and moves those to the front.
static size_t keep_harmless(recovery *self, rd_kafka_message_t **messages, size_t count) {
    cm_str reports[CM_READER_BATCH];
    for (size_t i = 0; i < count; i++)
        reports[i] = cm_kafka_value(messages[i]);
    size_t kept = 0;
    for (size_t first = 0; first < count;) {
        size_t passed;
        cm_error cause;
        cm_trial_end end =
            cm_poison_check_run(self->trials, reports + first, count - first, &passed, &cause);
        if (end == CM_TRIAL_CUT_SHORT)
            break;
        if (end == CM_TRIAL_PASSED)
            passed = count - first;
        for (size_t i = 0; i < passed; i++)
            messages[kept++] = messages[first + i];
        self->refused += end == CM_TRIAL_FAILED;
        first += passed + 1;
    }
    return kept;
}

static bool has_result(const rd_kafka_message_t *message, const cm_outcome *outcome,
                       void *context) {
    (void)message;
    recovery *self = context;
    if (outcome->refusal && outcome->refusal->code == CM_UNAVAILABLE)
        self->outage = *outcome->refusal;
    self->refused += outcome->refusal != NULL;
    return outcome->verdict != NULL;
}

static bool take_batch(rd_kafka_message_t *const *messages, size_t count, void *context,
                       cm_error *err) {
    recovery *self = context;
    rd_kafka_message_t *open[CM_READER_BATCH] = {0};
    size_t open_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!cm_pending_is_recovered(self->session->pending, messages[i]))
            open[open_count++] = messages[i];
    open_count = keep_harmless(self, open, open_count);
    return cm_reprocess_batch(self->session, open, open_count, has_result, self, err);
}

static bool read_all(void *context, cm_error *err) {
    recovery *self = context;
    const char *topic = self->session->topics->names[CM_TOPIC_REJECTED];
    self->refused = self->session->held_for_key = 0;
    return cm_pending_catch_up(self->session->pending, err) &&
           cm_topic_reader_find_ranges(self->reader, topic, &self->ranges, err) &&
           cm_topic_reader_read(self->reader, topic, &self->ranges, take_batch, self, err);
}

bool cm_reprocess_rejected(cm_reprocess_session *session, const cm_arguments *args, cm_error *err) {
    CM_SCOPED(recovery)
    self = {.session = session, .trials = cm_poison_check_create(args, HANG_MS)};
    self.reader = cm_topic_reader_create(args, CM_READ_COMMITTED, err);
    cm_reprocess_renew_engine(session);
    if (!self.reader || !cm_reprocess_retry(session, read_all, &self, false, err))
        return false;
    cm_log(CM_LOG_INFO, "published %zu of the rejected reports; %zu are still refused",
           session->published, self.refused);
    if (self.outage.code)
        return cm_fail(err, CM_UNAVAILABLE, "some could not be tried: %s", self.outage.text);
    return cm_reprocess_check_keys(session, err);
}
