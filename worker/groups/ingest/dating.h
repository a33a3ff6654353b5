// When a crash happened, given that a device's clock may show anything.
#pragma once

#include "groups/ingest/result_summary.h"

typedef struct {
    int64_t time;       // 0 if the result has none that can be true.
    int64_t arrived_at; // When it was received, as far as that can be told.
} cm_dating;

/** The result existed at `seen_at`: the time of its Kafka message, or else of reading its file. */
cm_dating cm_dating_of(const cm_result_summary *summary, int64_t seen_at, bool is_from_topic);
