// How far a topic has been counted. It is kept in the same transactions as the counts.
#pragma once

#include "groups/db/db.h"
#include "queue/kafka/bookmark.h"

typedef struct {
    const char *cluster, *topic;
    CM_VEC(int64_t) next; // For each partition.
    cm_bookmark bookmark;
    bool has_changed;
} cm_offsets;

void cm_offsets_deinit(cm_offsets *offsets);
void cm_offsets_load(cm_offsets *offsets, cm_db *db);
/** A partition that is not known yet starts at 0. Valid until the next call. */
int64_t *cm_offsets_at(cm_offsets *offsets, int32_t partition);
/** Writes them into the open transaction, if they have changed. */
void cm_offsets_save(cm_offsets *offsets, cm_db *db);
