// Counts the local queue's results, delivers their alerts, and applies the retention to the kept
// reports too. It goes on after any fault, such as a full disk.
#pragma once

#include "groups/ingest/settings.h"
#include "queue/queue.h"

typedef struct {
    cm_queue *queue;
    const char *db_path;
    cm_counting_settings settings;
} cm_counting_config;

typedef struct cm_counting cm_counting;

/** The database must exist. It borrows what the configuration points to. */
cm_counting *cm_counting_create(const cm_counting_config *config, cm_error *err);
/** What is not counted yet waits in the queue. Accepts NULL. */
void cm_counting_destroy(cm_counting *counting);
