#pragma once

#include "groups/db/db.h"

/** Whether the group's crashes would have joined an older group, under that group's other rules. */
bool cm_group_is_regrouped(cm_db *db, int64_t group);
