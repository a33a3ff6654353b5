// The people who were forgotten, so that their earlier crashes are not stored when they come late.
// Each is a one-way hash of the `user` that results show, and a time.
#pragma once

#include "groups/db/db.h"
#include "pipeline/user_hash.h"

/** All zero knows of no one. */
typedef struct {
    cm_user_hasher *hasher;
    int64_t latest; // No crash from this time on needs a search.
} cm_forgotten;

void cm_forgotten_deinit(cm_forgotten *forgotten);

/** Call it first, and whenever another connection has written. */
void cm_forgotten_refresh(cm_forgotten *forgotten, cm_db *db);
/** Covers the user's crashes from before `until`. */
void cm_forgotten_add(cm_forgotten *forgotten, cm_db *db, cm_str user, int64_t until);
bool cm_forgotten_covers(cm_forgotten *forgotten, cm_db *db, cm_str user, int64_t time);
