// Finds or makes the rows of a result's variant and culprit. Each `_find` gives 0 if there is none.
#pragma once

#include "groups/db/db.h"
#include "groups/ingest/result_summary.h"

int64_t cm_variant_find(cm_db *db, const cm_result_summary *summary);
/** Also makes its signature and its family, if they are new. Those then have the reason of the
 * crash `key`, and `is_regrouped`. */
int64_t cm_variant_create(cm_db *db, const cm_result_summary *summary, const cm_result *whole,
                          int64_t key, bool is_regrouped);

int64_t cm_culprit_find(cm_db *db, const cm_result_summary *summary, int64_t variant);
int64_t cm_culprit_create(cm_db *db, const cm_result_summary *summary, const cm_result *whole,
                          int64_t variant);
