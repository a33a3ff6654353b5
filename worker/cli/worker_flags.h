// The flags of the commands that run the pipeline on a queue's reports.
#pragma once

#include "cli/arguments.h"
#include "consume/worker.h"

extern const cm_flag cm_flag_threads, cm_flag_metrics, cm_flag_hang_timeout;

bool cm_hang_timeout_from_flags(const cm_arguments *args, int64_t *hang_ms, cm_error *err);
/** Starts a configuration with what those three say. */
bool cm_worker_config_from_flags(const cm_arguments *args, cm_worker_config *config, cm_error *err);
/** The exit status. A worker that is stuck ends the process at once. */
int cm_exit_after_work(cm_worker_end end, const cm_error *err);
