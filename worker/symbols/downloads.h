// A process's downloads from symbol servers: one for each image, in the background. Any thread may
// call.
#pragma once

#include "pipeline/pipeline.h"
#include "process/stop.h"
#include "symbols/sources.h"

typedef struct cm_downloads cm_downloads;

/** Without --source, it succeeds and leaves NULL, which every function here accepts. */
bool cm_downloads_from_flags(const cm_arguments *args, const cm_stop *stop,
                             cm_downloads **downloads, cm_error *err);
void cm_downloads_destroy(cm_downloads *downloads);
CM_DEFINE_DROP(cm_downloads)

/** It grows whenever a download ends. */
uint64_t cm_downloads_progress(const cm_downloads *downloads);

/** As cm_pipeline_run, and starts the downloads that the reports need. A source that was out of
 *  reach before `waiting_since_us`, on the wall clock, is asked again. */
void cm_run_and_download(cm_downloads *downloads, int64_t waiting_since_us, cm_pipeline *pipeline,
                         const cm_str *reports, size_t count, cm_outcome_sink sink, void *context);
/** The same, but it waits for the downloads, so no outcome is waiting unless the process is
 * stopping. `sink` may be NULL. */
void cm_run_after_downloads(cm_downloads *downloads, int64_t waiting_since_us,
                            cm_pipeline *pipeline, const cm_str *reports, size_t count,
                            cm_outcome_sink sink, void *context);
