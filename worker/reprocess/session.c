#include "reprocess/session.h"

#include "base/clock.h"
#include "base/log.h"
#include "process/stop.h"

enum { GIVE_UP_MS = 60000, FIRST_PAUSE_MS = 500, LONGEST_PAUSE_MS = 16000, STEP_MS = 50 };

void cm_reprocess_renew_engine(cm_reprocess_session *session) {
    cm_pipeline_destroy(session->pipeline);
    cm_engine_destroy(session->engine);
    session->engine = cm_engine_create(session->settings);
    session->pipeline = cm_pipeline_create(session->engine);
}

// Messages whose users are found in the same way.
typedef struct {
    cm_reprocess_session *session;
    rd_kafka_message_t *const *messages;
    cm_stamp stamp;
    bool lacks_key;
    cm_outcome_filter *filter;
    void *context;
    size_t added;
} run;

static void take_outcome(size_t index, const cm_outcome *outcome, void *context) {
    run *part = context;
    const rd_kafka_message_t *message = part->messages[index];
    if (!part->filter(message, outcome, part->context))
        return;
    if (part->lacks_key && outcome->crash->origin.user.size)
        part->session->held_for_key++;
    else
        part->added +=
            cm_reprocess_producer_add(part->session->corrections, message, outcome, &part->stamp);
}

static void run_messages(run *part, rd_kafka_message_t *const *messages, size_t count) {
    cm_str reports[CM_READER_BATCH];
    for (size_t i = 0; i < count; i++)
        reports[i] = cm_kafka_value(messages[i]);
    part->messages = messages;
    cm_run_after_downloads(part->session->downloads, cm_clock_wall_us(), part->session->pipeline,
                           reports, count, take_outcome, part);
}

// A message that names no worker's settings is taken to have had those of today's workers.
static cm_stamp stamp_of(cm_reprocess_session *session, const rd_kafka_message_t *message) {
    cm_stamp stamp = cm_stamp_of_words(cm_kafka_header(message, CM_RULES_HEADER),
                                       cm_kafka_header(message, CM_USER_KEY_HEADER));
    if (!session->has_warned && cm_stamp_differs(&session->stamp, &stamp)) {
        cm_stamp_warn(&session->stamp, &stamp, "the worker of some of these reports");
        session->has_warned = true;
    }
    return *stamp.user_key ? stamp : session->workers_stamp;
}

static void run_with_workers_user(run *part, rd_kafka_message_t *message, const cm_stamp *workers) {
    cm_str user = cm_kafka_header(message, CM_USER_HEADER);
    part->lacks_key = !user.size && strcmp(workers->user_key, CM_NO_USER_KEY) != 0;
    memcpy(part->stamp.user_key, workers->user_key, sizeof workers->user_key);
    cm_pipeline_set_user(part->session->pipeline, &user);
    run_messages(part, &message, 1);
    cm_pipeline_set_user(part->session->pipeline, NULL);
}

bool cm_reprocess_batch(cm_reprocess_session *session, rd_kafka_message_t *const *messages,
                        size_t count, cm_outcome_filter *filter, void *context, cm_error *err) {
    run own = {session, .stamp = session->stamp, .filter = filter, .context = context}, other = own;
    rd_kafka_message_t *under_own_key[CM_READER_BATCH];
    size_t own_count = 0;
    for (size_t i = 0; i < count; i++) {
        cm_stamp workers = stamp_of(session, messages[i]);
        if (cm_stamp_has_other_key(&session->stamp, &workers))
            run_with_workers_user(&other, messages[i], &workers);
        else
            under_own_key[own_count++] = messages[i];
    }
    run_messages(&own, under_own_key, own_count);
    if (!cm_reprocess_producer_commit(session->corrections, err))
        return false;
    session->published += own.added + other.added;
    return true;
}

// Its length is uneven, so that two runs do not keep taking the transactional id from each other.
static void pause_for_up_to(int64_t milliseconds) {
    int64_t end_ms = cm_clock_ms() + cm_clock_wall_us() % milliseconds;
    while (cm_clock_ms() < end_ms && !cm_stop_is_requested(cm_process_stop()))
        cm_clock_sleep_ms(STEP_MS);
}

bool cm_reprocess_retry(cm_reprocess_session *session, cm_reprocess_step *step, void *context,
                        bool never_gives_up, cm_error *err) {
    int64_t failing_since_ms = 0, pause_ms = FIRST_PAUSE_MS;
    while (!cm_stop_is_requested(cm_process_stop())) {
        size_t published = session->published;
        if (cm_reprocess_producer_connect(session->corrections, err) && step(context, err))
            return true;
        if (!failing_since_ms || session->published != published)
            failing_since_ms = cm_clock_ms();
        bool is_hopeless = !never_gives_up && cm_clock_ms() - failing_since_ms > GIVE_UP_MS;
        if (err->code != CM_UNAVAILABLE || is_hopeless)
            return false;
        if (!cm_stop_is_requested(cm_process_stop()))
            cm_log(CM_LOG_WARNING, "%s; it will be tried again", err->text);
        pause_for_up_to(pause_ms);
        pause_ms = CM_MIN(2 * pause_ms, LONGEST_PAUSE_MS);
    }
    return true;
}

bool cm_reprocess_check_keys(const cm_reprocess_session *session, cm_error *err) {
    return !session->held_for_key ||
           cm_fail(err, CM_DENIED,
                   "%zu crashes were not published, because their worker had another --user-key; "
                   "run this again with that key",
                   session->held_for_key);
}
