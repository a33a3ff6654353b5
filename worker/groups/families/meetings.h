// Every release gives each family id a culprit, and arranging a function reads all of those. A new
// culprit matters only if its id thereby meets another of the function in a new way: in one build,
// above it, below it or on its line.
#pragma once

#include "db/db.h"

/** Makes the functions stale whose new culprits matter. */
void cm_meetings_note(cm_db *db);
