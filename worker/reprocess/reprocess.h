// Runs the reports of a queue's backlog again: those that wait for symbols (pending.c), and the
// rejected ones (rejected.c). A session runs each batch and publishes what is new. missing.c only
// counts what they wait for.
#pragma once

#include "consume/worker.h"

typedef struct {
    cm_queue *queue;
    const cm_settings *settings;
    cm_downloads *downloads;        // May be NULL.
    char *const *child_environment; // For the poison check.
    int64_t hang_ms;
    bool takes_rejected, takes_pending;
    bool watches; // It goes on until `stop`, and runs reports again as their symbols arrive.
} cm_reprocess_config;

/** It ends as a worker does. */
cm_worker_end cm_reprocess_run(const cm_reprocess_config *config, const cm_stop *stop,
                               cm_error *err);
