// Keeps the queue's folder within its size limit.
#pragma once

#include "queue/local/local.h"
#include "queue/local/tables.h"

/** Set `config`, and leave the rest zero. */
typedef struct {
    const cm_local_config *config;
    int64_t other_bytes; // Of all that is in the folder but the queue's file.
    int64_t measure_at_ms;
} cm_room;

/** Walks the folder, if that is due. Call it before a transaction. */
void cm_room_measure(cm_room *room);
/** Removes handled reports, in the open transaction, until `bytes` more fit. Returns whether they
 *  do. */
bool cm_room_make(const cm_room *room, cm_tables *tables, size_t bytes);
