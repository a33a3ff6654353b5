// The worker: it takes batches of reports from a queue's inbox, runs them through the pipeline on a
// pool of threads, and settles their outputs. Reports that an earlier worker may have died on go
// through the poison check first. One more thread removes old reports from the store.
#pragma once

#include "queue/queue.h"
#include "symbols/downloads.h"

enum { CM_NEVER = -1 };

typedef struct {
    cm_queue *queue;
    const cm_settings *settings;
    cm_downloads *downloads;        // May be NULL.
    char *const *child_environment; // For the poison check.
    const char *metrics_address;    // May be NULL.
    size_t thread_count;
    int64_t idle_limit_ms; // It stops after this long with no report, unless that is CM_NEVER.
    int64_t hang_ms;
    unsigned retention_days; // 0 keeps the stored reports.
} cm_worker_config;

typedef enum {
    CM_WORKER_DONE,
    CM_WORKER_FAILED,
    // A thread hangs, or the queue does not confirm what was sent. Such threads cannot be ended,
    // and still use the configuration, so the caller must end the process at once.
    CM_WORKER_STUCK,
} cm_worker_end;

/** Fills `err` unless it is done. */
cm_worker_end cm_worker_run(const cm_worker_config *config, const cm_stop *stop, cm_error *err);

/** The child of the poison check. It returns when its parent has gone. */
void cm_worker_serve_poison_check(const cm_settings *settings);
