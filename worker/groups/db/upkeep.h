// What both the writer and families/ must do to keep the rows of `groups` consistent.
#pragma once

#include "groups/db/db.h"

/** The family that counts the variants of a family id. 0 gives 0. */
int64_t cm_upkeep_family_of(cm_db *db, int64_t owner);
/** Call it before a group gains a variant. */
void cm_upkeep_list_users(cm_db *db, int64_t group);
/** Has the families of this family id's function arranged again. */
void cm_upkeep_touch_function(cm_db *db, int64_t place);
/** Gives the group another reason if it has none, or if it `has_lost` crashes and that of its
 * reason is among them. */
void cm_upkeep_reason(cm_db *db, int64_t group, bool has_lost);
/** Deletes a variant that has no crash and none that expired, or another group that no variant
 *  names. */
void cm_upkeep_delete_if_unused(cm_db *db, int64_t group);
