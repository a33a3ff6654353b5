// Families that a person has merged into others.
#pragma once

#include "groups/db/db.h"

/** The family that this family id was merged into, or 0. */
int64_t cm_merges_target(cm_db *db, int64_t place);

typedef struct {
    int64_t place, target;
    cm_str project, function; // An old family has no function.
} cm_merge;

typedef CM_VEC(cm_merge) cm_merges;

cm_merges cm_merges_list(cm_db *db, cm_arena *arena);
