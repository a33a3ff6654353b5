// The child's side: a worker and a reprocessor, side by side.
#pragma once

#include <sys/types.h>

#include "consume/worker.h"

/** Ties this process's life to its parent's. Returns false if that has gone already. */
bool cm_pipeline_child_attach(pid_t parent);
/** It ends as a worker does, and as soon as either of the two does. */
cm_worker_end cm_pipeline_child_run(const cm_worker_config *config, cm_stop *stop, cm_error *err);
