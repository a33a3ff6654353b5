// One topic's way through a worker: a thread that reads it, and threads that work on its batches.
#pragma once

#include "consume/poison_check.h"
#include "queue/kafka/committer.h"
#include "queue/kafka/publisher.h"
#include "symbols/downloads.h"

typedef struct {
    cm_consumer *consumer;
    const char *topic;
    cm_engine *engine;
    cm_publisher *publisher;
    cm_downloads *downloads;
    cm_poison_check *trials;
    cm_committer *committer; // NULL without transactions. The crew takes it.
    size_t thread_count;
    bool forwards; // After a short wait for a download, a report goes to the waiting topic.
} cm_worker_pool_plan;

typedef struct cm_worker_pool cm_worker_pool;

/** Borrows what the plan points to. */
cm_worker_pool *cm_worker_pool_start(const cm_worker_pool_plan *plan);
/** How long a thread has been stuck on one batch, adding `elapsed_ms` since the last call. */
int64_t cm_worker_pool_stuck_ms(cm_worker_pool *crew, int64_t elapsed_ms);
/** Waits until the process is told to stop and the crew has finished, and releases it. Accepts
 * NULL. */
bool cm_worker_pool_finish(cm_worker_pool *crew, cm_error *err);
