// Keeps the pipeline's process running.
#pragma once

#include "process/stop.h"

/** Starts `run --pipeline-of` with this environment, and again whenever it ends, until `stop`. It
 *  then stops it. The child dies with the calling thread. */
void cm_supervise_pipeline(char *const *environment, const cm_stop *stop);
