// Sums cannot answer every mix of filters, so each crash also has a slot in some columns of
// numbers. Slots are given out in the order of arrival. A block of them is one blob for each
// column, which makes reading ten million a matter of milliseconds, and lets a filter on time or
// release skip blocks. column_writer.h fills them, tags.h numbers the values of tags, and scan.h
// reads them.
#pragma once

#include <endian.h>

#include "db/db.h"

enum { CM_BLOCK_SLOTS = 4000 }; // Four bytes for each fill a page.

// These numbers are stored. The user takes eight bytes and the next three take four. All others are
// tags, of two. An empty slot has only zeros.
enum {
    CM_COLUMN_USER,
    CM_COLUMN_VARIANT,
    CM_COLUMN_TIME,
    CM_COLUMN_RELEASE,
    CM_COLUMN_CAUSE, // The reason, a line end, and the message's pattern.
    CM_COLUMN_FIRST_KEY,
    CM_COLUMN_COUNT = CM_COLUMN_FIRST_KEY + 64,
};

/** In little-endian order. */
typedef union {
    uint64_t users[CM_BLOCK_SLOTS];
    uint32_t numbers[CM_BLOCK_SLOTS];
    uint16_t tags[CM_BLOCK_SLOTS];
} cm_column;

static inline size_t cm_column_width(int column) {
    return column == CM_COLUMN_USER ? 8 : column < CM_COLUMN_CAUSE ? 4 : 2;
}

/** Each column's blocks lie together in the table. */
static inline cm_db_value cm_column_key(int column, int64_t block) {
    return CM_INT((int64_t)column << 32 | block);
}

/** What is not stored reads as zeros. Returns whether any of it is. */
bool cm_column_read(cm_db *db, int column, int64_t block, cm_column *into);
