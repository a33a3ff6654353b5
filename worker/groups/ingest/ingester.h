// Follows a queue's results, and counts them into the database. Its place in the queue is committed
// with the counts, so it may be killed at any time.
#pragma once

#include "groups/alerts/marks.h"
#include "groups/ingest/writer.h"
#include "queue/queue.h"

typedef struct {
    cm_queue *queue;
    cm_db *db;
    cm_writer *writer;
    const cm_mark_settings *marks;
    int64_t idle_limit_ms; // It ends after this long with nothing new, unless that is negative.
    bool from_start;
} cm_ingester_config;

bool cm_ingester_run(const cm_ingester_config *config, const cm_stop *stop, cm_error *err);
