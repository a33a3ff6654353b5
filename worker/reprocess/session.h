// What `reprocess` needs to run a batch of stored reports again and publish what comes of them.
#pragma once

#include "queue/kafka/reprocess_producer.h"
#include "symbols/downloads.h"

typedef struct {
    const cm_settings *settings;
    const cm_topics *topics;
    cm_downloads *downloads;
    cm_pending *pending;
    cm_reprocess_producer *corrections;
    cm_stamp stamp;
    cm_stamp workers_stamp; // Unknown unless it differs.
    cm_engine *engine;
    cm_pipeline *pipeline;
    bool has_warned;
    size_t published, held_for_key;
} cm_reprocess_session;

/** Starts with a new engine, which has no old answers from the store. */
void cm_reprocess_renew_engine(cm_reprocess_session *session);

/** Says whether the outcome is to be published. */
typedef bool cm_outcome_filter(const rd_kafka_message_t *message, const cm_outcome *outcome,
                               void *context);

/** Runs at most CM_READER_BATCH messages, and publishes the chosen outcomes in one transaction. A
 *  crash is published with the user that its worker gave it, or not at all. */
bool cm_reprocess_batch(cm_reprocess_session *session, rd_kafka_message_t *const *messages,
                        size_t count, cm_outcome_filter *filter, void *context, cm_error *err);

typedef bool cm_reprocess_step(void *context, cm_error *err);

/** Runs `step`, and again after each failure that may pass: an outage, another run that took the
 *  transactional id, or a broker that has forgotten it. Unless `never_gives_up`, it fails after a
 *  minute in which nothing was published. */
bool cm_reprocess_retry(cm_reprocess_session *session, cm_reprocess_step *step, void *context,
                        bool never_gives_up, cm_error *err);

/** Fails if crashes were left unpublished because their users need another key. */
bool cm_reprocess_check_keys(const cm_reprocess_session *session, cm_error *err);
