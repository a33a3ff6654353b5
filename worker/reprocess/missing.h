#pragma once

#include "queue/queue.h"
#include "symbols/image_counts.h"

/** Counts, for each image that lacks symbols or unwind rules, the pending crashes that it holds up.
 */
bool cm_count_missing_images(cm_queue *queue, const cm_settings *settings, cm_image_counts *counts,
                             cm_error *err);
