// Decides who owns an address where several functions or symbols claim it.
#pragma once

#include "symmap/builder.h"

/** Leaves one function for each start address, by a rule that does not depend on link order, and
 *  turns symbols into scopes. Afterwards the ranges are sorted by start.
 *  Returns the number of the first scope that came from a symbol. */
uint32_t cm_builder_settle(cm_builder *builder);
