// When a group was first and last seen in a release, once crashes have been removed from it.
#pragma once

#include "db/db.h"
#include "groups/ingest/sum.h"

/** The sums are those of groups and releases, with the variants first. They have been written. */
void cm_release_times_mend(cm_db *db, const cm_sum *sums, size_t count);
