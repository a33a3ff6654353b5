// One family or signature, in full.
#pragma once

#include "groups/query/breakdown.h"
#include "groups/query/rows.h"

typedef struct {
    cm_family family; // Of a signature, only its group is set. Its `id` is 0 if there is no such.
    cm_breakdown breakdown;
    cm_history history;
    cm_names merged; // The ids that people merged into it.
} cm_details;

/** Without a project, these two take the largest that has the filter's `id`. They follow the
 *  filter's release, time and tags, and may then have no crashes. */
cm_details cm_query_family_details(cm_selection *selection);
cm_details cm_query_group_details(cm_selection *selection);

/** A family or an unresolved id with its largest variant, under no filter and with no trend. */
cm_family cm_query_family(cm_db *db, int64_t id, cm_arena *arena);
