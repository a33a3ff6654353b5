// What the pages, the API, `groups top` and alerts read from the database, as typed rows.
//
// All that a query returns lives in the arena that it is given. After a fault in the database the
// rows are empty or incomplete, so call cm_db_check before you show them. Times are seconds since
// 1970.
#pragma once

#include "groups/db/figures.h"

enum { CM_DEFAULT_ROWS = 50, CM_DEFAULT_TREND_HOURS = 7 * 24, CM_LISTED_VARIANTS = 10 };

/** An empty text does not narrow the choice. */
typedef struct {
    cm_str project, release, family, words;
    cm_str mark; // "new", "spiking" or "back".
    cm_str sort; // "count", "users", "last_seen" or "first_seen".
    cm_str id;   // Of a signature, a family or an unresolved place, where one is asked for.
    cm_str fold; // As a link states it: "family", "none" or nothing.
    bool folds;  // By family.
    int64_t trend_hours, limit, offset;
} cm_filter;

typedef CM_VEC(cm_family) cm_families;

/** What is true of the filter's project, or of all, whatever else the filter says. */
typedef struct {
    int64_t crashes, failures, groups, families;
    int64_t new_groups, back_groups, spiking_groups; // Families, if the filter folds.
    cm_names projects, releases;
    cm_trend span; // Of the trends that come with it.
} cm_overview;

typedef struct {
    cm_overview overview;
    cm_groups groups;
    cm_families families; // In place of the groups, if the filter folds.
    bool has_more;
} cm_group_list;

typedef struct {
    cm_str name; // Empty for the crashes that have no release.
    int64_t count, first_seen, last_seen;
} cm_group_release;

typedef CM_VEC(cm_group_release) cm_group_releases; // Newest first.

typedef struct {
    cm_group group; // Its `id` is 0 if there is no such group.
    cm_group_releases releases;
} cm_group_details;

typedef struct {
    cm_family family; // Its group's `id` is 0 if there is no such family.
    cm_group_releases releases;
} cm_family_details;

typedef struct {
    cm_str project, name, id, symbols;
    int64_t blocks, count; // The failures that it caused, and those that have a frame in it.
} cm_missing_image;

typedef struct {
    cm_overview overview;
    cm_families unresolved; // Largest first.
    bool has_more;          // Of those.
    cm_groups reasons;
    CM_VEC(cm_missing_image) images; // Those that block the most come first.
} cm_failure_list;

/** These two give no trends and no variants. */
cm_groups cm_query_groups(cm_db *db, const cm_filter *filter, cm_arena *arena);
cm_families cm_query_families(cm_db *db, const cm_filter *filter, cm_arena *arena);

cm_group_list cm_query_group_list(cm_db *db, const cm_filter *filter, cm_arena *arena);
/** Without a project, these two take the largest that has the filter's `id`. */
cm_group_details cm_query_group_details(cm_db *db, const cm_filter *filter, cm_arena *arena);
cm_family_details cm_query_family_details(cm_db *db, const cm_filter *filter, cm_arena *arena);
cm_failure_list cm_query_failure_list(cm_db *db, const cm_filter *filter, cm_arena *arena);
