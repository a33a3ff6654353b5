// A process's downloads from symbol servers: one for each image, in the background. Any thread may
// call, and NULL stands for a process with no sources.
#pragma once

#include "pipeline/pipeline.h"
#include "symbols/converter.h"

typedef struct cm_downloads cm_downloads;

/** Takes the list out of `sources`, and borrows its texts and `stop`. Starts threads. */
cm_downloads *cm_downloads_create(cm_sources *sources, const cm_stop *stop, cm_error *err);
/** Ends the downloads that are under way. */
void cm_downloads_destroy(cm_downloads *downloads);
CM_DEFINE_DROP(cm_downloads)

/** It grows whenever a download ends. */
uint64_t cm_downloads_progress(const cm_downloads *downloads);

/** As cm_pipeline_run, and starts the downloads that the reports need. A source that was out of
 *  reach before `waiting_since_us`, on the wall clock, is asked again. */
void cm_run_and_download(cm_downloads *downloads, int64_t waiting_since_us, cm_pipeline *pipeline,
                         const cm_str *reports, size_t count, cm_outcome_sink sink, void *context);
/** The same, but it waits for the downloads, so no outcome is waiting unless the stop token is
 *  requested. */
void cm_run_after_downloads(cm_downloads *downloads, int64_t waiting_since_us,
                            cm_pipeline *pipeline, const cm_str *reports, size_t count,
                            cm_outcome_sink sink, void *context);
