// The keys and values of tags, as numbers. Each key has a column, and 0 is a crash without the tag.
#pragma once

#include "base/string_map.h"
#include "groups/columns/columns.h"
#include "model/crash.h"

enum {
    CM_MOST_TAG_VALUES = 60000,
    CM_OTHER_VALUE = 0xffff, // One for which its key had no room.
    CM_LONGEST_TAG = 200,    // Keys and values are cut there.
};

typedef struct {
    int column;
    uint16_t number;
} cm_tag_number;

/** The writer's memory of the numbers. All zero is empty. */
typedef struct {
    cm_string_map columns; // By key.
    cm_string_map refused_causes;
    size_t refused_count;
    struct {
        cm_string_map numbers; // By value.
        uint16_t last_tried;
        bool is_loaded, is_full;
    } keys[CM_COLUMN_COUNT];
} cm_tag_numbers;

/** Leaves it empty. Call it also when rows may have been deleted. */
void cm_tag_numbers_deinit(cm_tag_numbers *self);
/** A tag whose key has no column, or one that `is_taken`, gets the column 0. */
cm_tag_number cm_tag_numbers_add(cm_tag_numbers *self, cm_db *db, cm_tag tag, const bool *is_taken);
/** A cause that is new gets a number only while `room` lasts, and takes one from it. One that
 *  was refused gets one if it soon comes again. */
cm_tag_number cm_tag_numbers_add_cause(cm_tag_numbers *self, cm_db *db, cm_str cause, int *room);

/** The number is 0 if no crash has the tag. It fails where that cannot be known. */
bool cm_tag_find(cm_db *db, cm_tag tag, cm_tag_number *found, cm_error *err);

/** Appends the text on one line, with a # for each number, since those differ from crash to crash.
 */
void cm_message_add_pattern(cm_buf *out, cm_str message);
