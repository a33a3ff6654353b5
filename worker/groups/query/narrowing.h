#pragma once

#include "groups/columns/scan.h"
#include "groups/query/filter.h"

/** Looks the filter's release and tags up, and reads its time. Fails with CM_USAGE. */
bool cm_narrowing_init(cm_narrowing *by, cm_db *db, const cm_filter *filter, cm_arena *arena,
                       cm_error *err);
