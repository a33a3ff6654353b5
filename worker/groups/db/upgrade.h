#pragma once

#include "db/db.h"

/** Gives the crashes of an earlier version their slots, and their variants their search texts. */
void cm_upgrade_finish(cm_db *db, int64_t from_version);
