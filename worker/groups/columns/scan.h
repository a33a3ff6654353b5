// Reads the crashes that match, block by block.
#pragma once

#include "groups/columns/tags.h"

/** The filters that choose among the crashes of one variant. All zero takes them all. */
typedef struct {
    int64_t since;
    const int64_t *releases; // Ids, in rising order.
    size_t release_count;
    const cm_tag_number *tags; // A crash needs all of them.
    size_t tag_count;
    bool is_empty; // No crash can match.
} cm_narrowing;

static inline bool cm_narrows(const cm_narrowing *by) {
    return by->since || by->release_count || by->tag_count || by->is_empty;
}

bool cm_narrowing_has_release(const cm_narrowing *by, int64_t release);
/** Whether one crash matches. */
bool cm_narrowing_takes(const cm_narrowing *by, cm_db *db, int64_t slot, int64_t time,
                        int64_t release);

/** A number for each variant that is wanted, by its id. The others have 0. */
typedef struct {
    uint32_t *numbers;
    size_t count;
} cm_wanted;

/** With room for every id, and none wanted. */
cm_wanted cm_wanted_create(cm_db *db, cm_arena *arena);

/** Set the first three, and leave the rest zero. One scan at a time can use a connection. */
typedef struct {
    cm_db *db;
    cm_narrowing by;
    cm_wanted wanted;
    int64_t first_release, last_release; // If set, blocks with only other releases may be skipped.
    // The matches in the present block: their places in it, and their variants' numbers.
    size_t count;
    uint16_t places[CM_BLOCK_SLOTS];
    uint32_t numbers[CM_BLOCK_SLOTS];
    int64_t block;
    sqlite3_stmt *blocks;
    cm_column *columns[CM_COLUMN_COUNT];
    bool is_read[CM_COLUMN_COUNT];
} cm_scan;

void cm_scan_deinit(cm_scan *scan);
/** Moves to the next block that has a match. */
bool cm_scan_next(cm_scan *scan);
/** Of the present block. */
const cm_column *cm_scan_column(cm_scan *scan, int column);

static inline int64_t cm_scan_slot(const cm_scan *scan, size_t match) {
    return scan->block * CM_BLOCK_SLOTS + scan->places[match];
}

// A match's value in a column of each width.
static inline uint32_t cm_scan_number(const cm_scan *scan, const cm_column *column, size_t match) {
    return le32toh(column->numbers[scan->places[match]]);
}

static inline uint16_t cm_scan_tag(const cm_scan *scan, const cm_column *column, size_t match) {
    return le16toh(column->tags[scan->places[match]]);
}
