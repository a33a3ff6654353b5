// Tries suspect reports in a child process, so that one that kills or hangs whatever reads it can
// be rejected. Any thread may call, and must outlive the last call.
#pragma once

#include "cli/arguments.h"
#include "pipeline/pipeline.h"

/** The switch that makes `crashmill worker` such a child. */
extern const cm_flag cm_flag_trial_child;

typedef struct cm_trials cm_trials;

/** Borrows the worker's arguments, which the child gets too. */
cm_trials *cm_trials_create(const cm_arguments *args, int64_t hang_ms);
void cm_trials_destroy(cm_trials *trials);

typedef enum {
    CM_TRIAL_PASSED,
    CM_TRIAL_FAILED, // One report is guilty. Those before it passed, and the rest were not tried.
    CM_TRIAL_CUT_SHORT, // The process is stopping.
} cm_trial_end;

/** Takes at most a batch. On CM_TRIAL_FAILED it fills `guilty` and `cause`. */
cm_trial_end cm_trials_run(cm_trials *trials, const cm_str *reports, size_t count, size_t *guilty,
                           cm_error *cause);
/** Whether one has failed lately. Such reports seldom come alone, so then all are suspects. */
bool cm_trials_are_wary(const cm_trials *trials);
/** Ends a child that has had nothing to do for a while. It does not wait. */
void cm_trials_tidy(cm_trials *trials);

/** The child's side. It returns when the worker has gone. */
void cm_trials_serve(const cm_settings *settings);
