// Tries suspect reports in a child process, so that one that kills or hangs whatever reads it can
// be rejected. Any thread may call, and must outlive the last call.
#pragma once

#include "cli/arguments.h"
#include "pipeline/pipeline.h"

/** The switch that makes `crashmill worker` such a child. */
extern const cm_flag cm_flag_trial_child;

typedef struct cm_poison_check cm_poison_check;

/** Borrows the worker's arguments, which the child gets too. */
cm_poison_check *cm_poison_check_create(const cm_arguments *args, int64_t hang_ms);
void cm_poison_check_destroy(cm_poison_check *trials);

typedef enum {
    CM_TRIAL_PASSED,
    CM_TRIAL_FAILED, // One report is guilty. Those before it passed, and the rest were not tried.
    CM_TRIAL_CUT_SHORT, // The process is stopping.
} cm_trial_end;

/** Takes at most a batch. On CM_TRIAL_FAILED it fills `guilty` and `cause`. */
cm_trial_end cm_poison_check_run(cm_poison_check *trials, const cm_str *reports, size_t count,
                                 size_t *guilty, cm_error *cause);
/** Whether one has failed lately. Such reports seldom come alone, so then all are suspects. */
bool cm_poison_check_are_wary(const cm_poison_check *trials);
/** Ends a child that has had nothing to do for a while. It does not wait. */
void cm_poison_check_tidy(cm_poison_check *trials);

/** The child's side. It returns when the worker has gone. */
void cm_poison_check_serve(const cm_settings *settings);
