// Which crashes a variant keeps as samples. It keeps its first three and one of each of its latest
// releases, and gradually replaces them with newer ones.
#pragma once

#include "groups/ingest/kept_results.h"
#include "groups/ingest/row_ids.h"
#include "groups/ingest/sums.h"

/** The list of a variant's samples lives in the arena. */
void cm_samples_offer(cm_kept_results *results, cm_known_row *variant, const cm_crash_row *crash,
                      cm_arena *arena);
