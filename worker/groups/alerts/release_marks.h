// Whether a group is new in a release, or back after quiet ones.
#pragma once

#include "base/intmap.h"
#include "groups/db/db.h"

/** All releases that are in order, for as long as they do not change. All zero is not read yet. */
typedef struct {
    CM_VEC(struct cm_ordered_release) all; // By project and position.
    cm_intmap numbers;                     // One more than an index, by id.
    bool is_read;
} cm_release_order;

void cm_release_order_deinit(cm_release_order *order);

typedef struct {
    int64_t new_in, back_in; // Ids, or 0.
    int64_t first;           // Its first release in the order, or 0.
} cm_release_marks;

cm_release_marks cm_release_marks_of(cm_release_order *order, cm_db *db, int64_t group);
