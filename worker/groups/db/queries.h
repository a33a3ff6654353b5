// What the pages, the API, `groups top` and alerts read from the database, as typed rows.
//
// All that a query returns lives in the arena that it is given. After a fault in the database the
// rows are empty or incomplete, so call cm_db_check before you show them. Times are seconds since
// 1970.
#pragma once

#include "groups/db/sample.h"

enum { CM_DEFAULT_ROWS = 50, CM_DEFAULT_TREND_HOURS = 7 * 24 };

/** An empty text does not narrow the choice. */
typedef struct {
    cm_str project, release, family, words;
    cm_str mark; // "new", "spiking" or "back".
    cm_str sort; // "count", "users", "last_seen" or "first_seen".
    cm_str id;   // Of the signature, for cm_query_group_details.
    bool folds;  // By family.
    int64_t trend_hours, limit, offset;
} cm_filter;

/** Crashes over time: `steps` counts, each of `step_hours`. */
typedef struct {
    int64_t start, step_hours, steps;
    int64_t *counts; // NULL where it only names a span of time.
} cm_trend;

typedef struct {
    int64_t count, users; // 0 users means that they are unknown.
    int64_t first_seen, last_seen;
    cm_trend trend;
} cm_figures;

/** A group, or the failures of one reason. */
typedef struct {
    int64_t id;  // Of its row.
    cm_str name; // The signature's id, or the failures' reason.
    cm_str project, family, reason, rules;
    cm_str new_in, back_in; // A current release, or empty.
    bool is_spiking, is_regrouped;
    cm_names signature, releases; // The releases are in order, oldest first.
    cm_figures figures;
    int64_t count_in_release; // In a list. Without a release in the filter, it is the whole count.
    cm_samples samples;       // In details and failures, newest first.
} cm_group;

typedef CM_VEC(cm_group) cm_groups;

/** It is summed over those of its groups that match. Its users are a lower bound. */
typedef struct {
    cm_str project, id;
    cm_groups groups; // The first few of `group_count`.
    int64_t group_count;
    cm_figures figures;
} cm_family;

/** What is true of the filter's project, or of all, whatever else the filter says. */
typedef struct {
    int64_t crashes, failures, groups, new_groups, back_groups, spiking_groups;
    cm_names projects, releases;
    cm_trend span; // Of the trends that come with it.
} cm_overview;

typedef struct {
    cm_overview overview;
    cm_groups groups;
    CM_VEC(cm_family) families; // In place of the groups, if the filter folds.
    bool has_more;
} cm_group_list;

typedef struct {
    cm_str name; // Empty for the crashes that have no release.
    int64_t count, first_seen, last_seen;
} cm_group_release;

typedef struct {
    cm_group group;                    // Its `id` is 0 if there is no such group.
    CM_VEC(cm_group_release) releases; // Newest first.
} cm_group_details;

typedef struct {
    cm_str project, name, id, symbols;
    int64_t blocks, count; // The failures that it caused, and those that have a frame in it.
} cm_missing_image;

typedef struct {
    cm_overview overview;
    cm_groups reasons;
    CM_VEC(cm_missing_image) images; // Those that block the most come first.
} cm_failure_list;

/** These two give no trends. */
cm_group cm_query_group(cm_db *db, int64_t id, cm_arena *arena);
cm_groups cm_query_groups(cm_db *db, const cm_filter *filter, cm_arena *arena);

cm_group_list cm_query_group_list(cm_db *db, const cm_filter *filter, cm_arena *arena);
/** Without a project, it takes the largest group that has the filter's `id`. */
cm_group_details cm_query_group_details(cm_db *db, const cm_filter *filter, cm_arena *arena);
cm_failure_list cm_query_failure_list(cm_db *db, const cm_filter *filter, cm_arena *arena);
