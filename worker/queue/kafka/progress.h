// Whether running a waiting crash again has brought anything that is worth publishing.
#pragma once

#include "pipeline/pipeline.h"

/** Writes how far a failed crash got, for the header of its pending record. */
void cm_progress_describe(const cm_outcome *outcome, char *text, size_t size);

/** `signature_id` and `failure` describe what was last published. At most one is not empty. */
bool cm_progress_is_news(const cm_outcome *outcome, cm_str signature_id, cm_str failure);
