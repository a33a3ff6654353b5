// query/ is what the pages, the API, `groups top` and alerts read from the database, as typed rows.
// A selection (selection.h) finds the groups that a filter leaves, and figures.h works out the
// figures of those that are shown. This header has the lists, and details.h one group.
//
// All that a query returns lives in its selection's arena, and a selection serves for one query.
// After a fault in the database the rows are empty or incomplete, so call cm_db_check before you
// show them. Times are seconds since 1970.
#pragma once

#include "groups/query/crash.h"
#include "groups/query/rows.h"

enum { CM_LISTED_VARIANTS = 10, CM_LISTED_RELEASES = 100 };

typedef CM_VEC(cm_tag) cm_tags;

/** What a filter can be set to. */
typedef struct {
    cm_tags projects; // Each one's name, and its title.
    cm_names releases;
    cm_tags tags;     // The commonest values of each key.
    bool has_crashes; // Of any project.
} cm_choices;

cm_choices cm_query_choices(const cm_selection *selection);

/** It follows all of the filter but its mark. */
typedef struct {
    int64_t crashes, failures, groups, families;
    int64_t new_groups, back_groups, spiking_groups; // Families, if the filter folds.
    int64_t regressed;
    cm_trend span; // Of the trends that come with it.
} cm_overview;

typedef struct {
    cm_overview overview;
    cm_groups groups;
    cm_families families; // In place of the groups, if the filter folds.
    bool has_more;
    cm_crash_place crash; // The one whose id was searched for.
} cm_group_list;

typedef struct {
    cm_str project, name, id, symbols;
    int64_t blocks, count; // The failures that it caused, and those that have a frame in it.
} cm_missing_image;

typedef struct {
    cm_overview overview;
    cm_families unresolved; // Largest first.
    bool has_more;          // Of those.
    cm_groups reasons;
    CM_VEC(cm_missing_image) images; // Of the whole project. Those that block the most come first.
} cm_failure_list;

/** These two give no trends and no variants, and all releases. */
cm_groups cm_query_groups(cm_selection *selection);
cm_families cm_query_families(cm_selection *selection);

cm_group_list cm_query_group_list(cm_selection *selection);
cm_failure_list cm_query_failure_list(cm_selection *selection);
