// Which family counts each variant. Workers give every crash a family id with no state. Here,
// joins.h makes one family of the ids whose line only moved, and old_crashes.h gives the crashes
// that have no culprit to the family of their bug. Both decide anew, for one function at a time,
// from all that the database knows of it. merges.h adds what people have merged. moves.h then
// carries the sums from one family to the other.
#pragma once

#include "groups/db/db.h"

/** Arranges the functions that changed, in the open transaction. No sums may wait in a writer. */
void cm_families_arrange(cm_db *db);
