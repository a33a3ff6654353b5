// Finds or makes the rows of a result's variant and culprit. Each `_find` gives 0 if there is none.
#pragma once

#include "groups/ingest/result_summary.h"
#include "groups/ingest/sums.h"

int64_t cm_variant_find(cm_db *db, const cm_result_summary *summary);
/** Also makes its signature and its family, if they are new. Those then have the reason of the
 * crash `key`, and `is_regrouped`. */
int64_t cm_variant_create(cm_db *db, const cm_result_summary *summary, const cm_result *whole,
                          int64_t key, bool is_regrouped);

/** The row must have its variant and its release. */
int64_t cm_culprit_find(cm_db *db, const cm_result_summary *summary, const cm_crash_row *row);
int64_t cm_culprit_create(cm_db *db, const cm_result_summary *summary, const cm_result *whole,
                          const cm_crash_row *row);
