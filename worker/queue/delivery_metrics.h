// The metrics of what a worker has published. Any thread may call, after cm_delivery_metrics_init.
#pragma once

#include "queue/message.h"

/** Makes every series, so that a rise from zero shows. */
void cm_delivery_metrics_init(void);
/** Call it once the output is durable. */
void cm_delivery_metrics_count(const cm_output *output);
