#pragma once

#include "groups/db/db.h"

/** Puts each project's releases in order, and settles which are fresh or busiest, and so current.
 * Where the order of known releases changed, the project's groups become stale. */
void cm_releases_arrange(cm_db *db);
/** Whether a release is the one named `first`, or a later one. `first` need not have a crash yet.
 *  If the names show no order, one is later that first arrived after `named_at`. */
bool cm_release_is_from(cm_db *db, int64_t id, cm_str first, int64_t named_at);
