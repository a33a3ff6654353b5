#pragma once

#include "groups/db/db.h"

/** Whether its crashes would have joined an older signature, under that one's other rules. */
bool cm_signature_is_regrouped(cm_db *db, int64_t group);
/** Whether it only gives another id to crashes that an older family has. */
bool cm_family_is_regrouped(cm_db *db, int64_t family);
/** A variant that held a regrouped family's bug before, or 0. */
int64_t cm_family_source(cm_db *db, int64_t family);
