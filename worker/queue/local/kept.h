// What can be done with the reports that a local queue keeps, also while `run` works on it. Each
// call opens the queue in `folder`, and fails with CM_NOT_FOUND if there is none.
#pragma once

#include "queue/queue.h"

typedef struct {
    cm_str key, code, message;
    int64_t time;
} cm_rejected_report;

typedef struct {
    int64_t counts[CM_TOPIC_COUNT];      // Those with a final result count as grouped.
    int64_t oldest;                      // When the oldest report came, or 0.
    CM_VEC(cm_rejected_report) rejected; // The latest, in the arena.
} cm_kept_summary;

bool cm_kept_exists(const char *folder);
bool cm_kept_summarise(const char *folder, cm_kept_summary *summary, cm_arena *arena,
                       cm_error *err);
/** The report with this key. It fails with CM_NOT_FOUND if it is not kept. */
bool cm_kept_find(const char *folder, cm_str key, cm_raw_report *report, cm_arena *arena,
                  cm_error *err);

/** Has the reports of some topics run again, on the waiting topic, where they hold up no new ones.
 * Each topic has the bit of its number. */
bool cm_kept_rerun(const char *folder, unsigned topics, int64_t *count, cm_error *err);
/** Submits the reports that have no counted, final result. They then count as handled. */
bool cm_kept_hand_over(const char *folder, cm_submitter *to, int64_t *count, cm_error *err);

/** Removes the handled reports that came before `time`, in seconds. */
bool cm_kept_expire(const char *folder, int64_t time, cm_error *err);
/** Removes the reports and results of a user, who is a plain id or its hash under `key`, so that no
 *  byte of them remains. */
bool cm_kept_forget(const char *folder, cm_str user, cm_str key, int64_t *count, cm_error *err);
