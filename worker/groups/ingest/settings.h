// How results are counted, and who is told.
#pragma once

#include "groups/alerts/delivery.h"
#include "groups/alerts/marks.h"
#include "groups/ingest/kept_results.h"

typedef struct {
    uint64_t retention_days, results_mib;
    cm_mark_settings marks;
    cm_delivery_config delivery;
} cm_counting_settings;
