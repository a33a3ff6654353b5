// A project's releases, and what changed from one to another.
#pragma once

#include "groups/query/rows.h"

/** A count of 0 means that they are unknown. */
typedef struct {
    int64_t count, crashed;
} cm_session_sum;

typedef struct {
    cm_str project, project_title, name;
    cm_str before;                    // The release that precedes it, or empty.
    int64_t crashes, failures, users; // The users are those of the grouped crashes.
    int64_t first_seen;               // Whatever the filter. 0 if none of its crashes was grouped.
    cm_session_sum sessions;
    bool is_current;
} cm_release;

typedef struct {
    CM_VEC(cm_release)
    releases; // Those that have crashes or sessions under the filter, newest first.
    bool has_more;
} cm_release_list;

cm_release_list cm_query_release_list(cm_selection *selection);

/** The one that precedes the filter's release, or empty. */
cm_str cm_query_release_before(const cm_selection *selection);

typedef enum {
    CM_CHANGE_NEW,
    CM_CHANGE_WORSE,
    CM_CHANGE_BETTER,
    CM_CHANGE_GONE,
    CM_CHANGE_COUNT
} cm_release_change;

typedef struct {
    cm_family family; // With no figures.
    int64_t count, count_before;
} cm_changed_family;

typedef struct {
    int64_t crashes, crashes_before;
    struct {
        int64_t count;
        CM_VEC(cm_changed_family) largest; // By how much their share changed.
    } changes[CM_CHANGE_COUNT];
} cm_comparison;

/** Of the filter's `release` with its `against`. Releases differ in how many people run them, so a
 *  family is worse or better by its share of their crashes. */
cm_comparison cm_query_comparison(cm_selection *selection);
const char *cm_release_change_name(cm_release_change change);
