// Changes to the columns. They gather in memory, and are written block by block.
#pragma once

#include "groups/columns/tags.h"

/** What the columns hold of a crash. */
typedef struct {
    int64_t variant, user, release, time;
    const cm_tag_number *tags;
    size_t tag_count;
} cm_slot_values;

typedef struct {
    int64_t slot, user; // A user of 0 empties the slot.
} cm_slot_change;

/** Set `db`, and leave the rest zero. */
typedef struct {
    cm_db *db;
    int64_t next_slot;                   // 0 until it has been read.
    cm_column *columns[CM_COLUMN_COUNT]; // Of the block in hand. NULL where it was not needed.
    CM_VEC(cm_slot_change) changes;
    int32_t *tag_counts[CM_COLUMN_COUNT]; // What each value's count changes by.
} cm_column_writer;

void cm_column_writer_deinit(cm_column_writer *self);

/** Returns the crash's slot. */
int64_t cm_column_writer_add(cm_column_writer *self, const cm_slot_values *values);
void cm_column_writer_erase(cm_column_writer *self, int64_t slot);
void cm_column_writer_set_user(cm_column_writer *self, int64_t slot, int64_t user);
/** Call it before a commit, and before a scan. It deletes the tags that no crash has any more. */
void cm_column_writer_flush(cm_column_writer *self);
