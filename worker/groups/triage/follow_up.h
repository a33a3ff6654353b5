// What becomes of triage as crashes come and move. Each call is in an open transaction, after the
// families have been arranged.
#pragma once

#include "groups/triage/triage.h"

/** Gives the families that took crashes over the triage of those that had them. Returns whether
 *  any did, since that may merge them. */
bool cm_follow_up_takeovers(cm_db *db);
/** The same for a family that new rules made, from the family of an older variant. */
bool cm_follow_up_regrouped(cm_db *db, int64_t family, int64_t older_variant);

typedef struct {
    int64_t family, release; // The release may be 0.
} cm_regression;

typedef CM_VEC(cm_regression) cm_regressions;

/** Reopens the fixed families that have crashed in their fix's release or a later one. */
cm_regressions cm_follow_up_fixes(cm_db *db, cm_arena *arena);
