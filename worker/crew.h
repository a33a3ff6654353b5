// One topic's way through a worker: a thread that reads it, and threads that work on its batches.
#pragma once

#include "kafka/committer.h"
#include "kafka/publisher.h"
#include "symbols/downloads.h"
#include "trials.h"

typedef struct {
    cm_consumer *consumer;
    const char *topic;
    cm_engine *engine;
    cm_publisher *publisher;
    cm_downloads *downloads;
    cm_trials *trials;
    cm_committer *committer; // NULL without transactions. The crew takes it.
    size_t thread_count;
    bool forwards; // After a short wait for a download, a report goes to the waiting topic.
} cm_crew_plan;

typedef struct cm_crew cm_crew;

/** Borrows what the plan points to. */
cm_crew *cm_crew_start(const cm_crew_plan *plan);
/** How long a thread has been stuck on one batch, adding `elapsed_ms` since the last call. */
int64_t cm_crew_stuck_ms(cm_crew *crew, int64_t elapsed_ms);
/** Waits until the process is told to stop and the crew has finished, and releases it. Accepts
 * NULL. */
bool cm_crew_finish(cm_crew *crew, cm_error *err);
