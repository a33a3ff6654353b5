// How far the topics have been counted. It is kept in the same transactions as the counts.
#pragma once

#include "groups/db.h"

typedef struct {
    char *topic;
    int32_t partition;
    int64_t next, saved;
} cm_offset;

/** All zero is empty. */
typedef CM_VEC(cm_offset) cm_offsets;

void cm_offsets_deinit(cm_offsets *offsets);
void cm_offsets_load(cm_offsets *offsets, cm_db *db, const char *cluster);
/** A partition that is not known yet starts at 0. Valid until the next call. */
cm_offset *cm_offsets_at(cm_offsets *offsets, const char *topic, int32_t partition);
/** Writes those that have moved into the open transaction. */
void cm_offsets_save(cm_offsets *offsets, cm_db *db, const char *cluster);
