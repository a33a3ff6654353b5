// Moving variants between families, with their sums. No row of a crash changes.
#pragma once

#include "base/memory.h"
#include "groups/db/db.h"

/** Set `db`, and leave the rest zero. */
typedef struct {
    cm_db *db;
    CM_VEC(int64_t) changed; // Families, with repeats.
} cm_moves;

static inline void cm_moves_deinit(cm_moves *moves) { free(moves->changed.items); }

/** Gives a variant to a family id, and so to the family that counts that id. */
void cm_moves_set_owner(cm_moves *moves, int64_t variant, int64_t owner);
/** Has `family` count all that a family id owns. */
void cm_moves_set_family(cm_moves *moves, int64_t owner, int64_t family);
/** The families' figures are right only after this. */
void cm_moves_finish(cm_moves *moves);
