// Old crashes, whose results have no culprit, join the family that their bug has now.
#pragma once

#include "groups/families/moves.h"

/** Looks for the old variants that would blame the function of each new variant. */
void cm_old_crashes_note(cm_db *db);
/** Gives each of those that were noted for the function to the family id that fits it best. */
void cm_old_crashes_arrange(cm_moves *moves, cm_str project, cm_str function, cm_arena *arena);
