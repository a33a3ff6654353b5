// Runs a batch of kept reports again, and publishes what comes of them.
#pragma once

#include "consume/poison_check.h"
#include "process/hang_watch.h"
#include "queue/queue.h"
#include "symbols/downloads.h"

typedef struct {
    const cm_settings *settings;
    cm_downloads *downloads;
    const cm_stop *stop;
    cm_stamp stamp;
    cm_backlog *backlog;
    cm_engine *engine;
    cm_pipeline *pipeline;
    cm_poison_check *poison_check; // May be NULL.
    cm_hang_watch watch;
    bool has_warned; // Of workers with other settings.
    size_t published, held_for_key;
} cm_reprocess_session;

/** Starts with a new engine, which has no old answers from the store. */
void cm_reprocess_renew_engine(cm_reprocess_session *session);

/** Tries the reports in a child process, and keeps those in `harmless` that do not bring it down.
 *  Each of the others goes to `sink`, which may be NULL. Returns false if `stop` came first. */
bool cm_reprocess_sift(cm_reprocess_session *session, const cm_kept_report *reports, size_t count,
                       cm_kept_report *harmless, size_t *harmless_count, cm_poison_sink *sink,
                       void *context);

/** Says whether the outcome is to be published. Only one with a verdict can be. */
typedef bool cm_outcome_filter(const cm_kept_report *report, const cm_outcome *outcome,
                               void *context);

/** Publishes the chosen outcomes together. A crash gets the user that its worker gave it, or is not
 *  published at all. */
bool cm_reprocess_batch(cm_reprocess_session *session, const cm_kept_report *reports, size_t count,
                        cm_outcome_filter *filter, void *context, cm_error *err);
/** Fails if crashes were left unpublished because their users need another key. */
bool cm_reprocess_check_keys(const cm_reprocess_session *session, cm_error *err);

typedef bool cm_reprocess_step(void *context, cm_error *err);

/** Runs `step`, and again after each failure that may pass, such as an outage or another run that
 *  came between. Unless `never_gives_up`, it fails after a minute in which nothing was published.
 */
bool cm_reprocess_retry(cm_reprocess_session *session, cm_reprocess_step *step, void *context,
                        bool never_gives_up, cm_error *err);
