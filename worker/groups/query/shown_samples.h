// Which of a group's samples a page shows.
#pragma once

#include "groups/db/sample.h"
#include "groups/query/selection.h"

/** They match the filter. The first is that of the spike, or else the newest of the largest
 * variant. The others are of other releases and variants, as far as there are any. `latest_slot` is
 * a crash that matches, or 0. */
cm_samples cm_shown_samples(const cm_selection *selection, int64_t group, int64_t spiking_since,
                            int64_t latest_slot, size_t most);
