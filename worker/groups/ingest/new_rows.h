// Finding and making a crash's variant and culprit. Finding gives 0 where there is none.
#pragma once

#include "groups/db/db.h"
#include "groups/ingest/result_summary.h"

int64_t cm_variant_find(cm_db *db, const cm_result_summary *summary);
/** Also makes its signature and its family id, if they are new. `key` is the crash's. */
int64_t cm_variant_create(cm_db *db, const cm_result_summary *summary, int64_t key,
                          bool is_regrouped);

int64_t cm_culprit_find(cm_db *db, const cm_result_summary *summary, int64_t place,
                        int64_t release);
/** From its function's first line, or -1 if its frame does not say where that is. */
int64_t cm_culprit_distance(const cm_result_summary *summary, const cm_result *whole);
/** `failure` is the whole result if it is one, and else NULL. */
int64_t cm_culprit_create(cm_db *db, const cm_result_summary *summary, int64_t place,
                          int64_t release, int64_t distance, const cm_result *failure);
