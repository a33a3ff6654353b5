// Whether running a waiting crash again has brought anything that is worth publishing.
#pragma once

#include "queue/message.h"

/** Writes how far a failed crash got, for the header of its pending record. */
void cm_progress_describe(const cm_outcome *outcome, char *text, size_t size);

/** A signature beats a failure, a final one a provisional one, and a later failure an earlier one.
 */
bool cm_progress_is_news(const cm_outcome *outcome, const cm_labels *before);
