// The threads that work on an inbox's batches: several for the raw topic, and one for the waiting
// topic.
#pragma once

#include "consume/poison_check.h"
#include "queue/queue.h"
#include "symbols/downloads.h"

typedef struct {
    cm_inbox *inbox;
    cm_engine *engine;
    cm_downloads *downloads; // May be NULL.
    cm_poison_check *poison_check;
    const cm_stamp *stamp;
    size_t thread_count; // For the raw topic.
    const cm_stop *stop;
} cm_worker_pool_config;

typedef struct cm_worker_pool cm_worker_pool;

/** Borrows what the configuration points to. The threads work until the inbox has no more. */
cm_worker_pool *cm_worker_pool_create(const cm_worker_pool_config *config);
/** Waits for the threads. Accepts NULL. */
void cm_worker_pool_destroy(cm_worker_pool *pool);

bool cm_worker_pool_has_ended(const cm_worker_pool *pool);
/** The longest that a thread has been busy with one report, adding `elapsed_ms` since the last
 * call. Waiting for another service does not count. For one thread. */
int64_t cm_worker_pool_stuck_ms(cm_worker_pool *pool, int64_t elapsed_ms);
