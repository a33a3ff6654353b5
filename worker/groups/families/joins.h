#pragma once

#include "groups/families/moves.h"

/** Makes one family of the function's ids whose line only moved, and parts all others. The result
 *  does not depend on the order in which crashes came. A family has the id that was known first. */
void cm_joins_arrange(cm_moves *moves, cm_str project, cm_str function, cm_arena *arena);
