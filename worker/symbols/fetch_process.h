// One download from one source, by running `crashmill symbols fetch`. A process with threads cannot
// simply fork.
#pragma once

#include "model/crash.h"
#include "symbols/sources.h"

/** Fails as cm_fetch does. If the process is told to stop meanwhile, the source is unavailable. */
bool cm_run_fetch_process(const char *store, const cm_sources *sources, size_t source,
                          const cm_image *image, cm_error *err);
