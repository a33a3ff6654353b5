// A group's crashes by release, tag and cause, beside those of its project.
#pragma once

#include "groups/query/selection.h"
#include "groups/query/steps.h"

typedef struct {
    cm_str name; // Empty for the crashes that have no release.
    int64_t count, first_seen, last_seen;
    int64_t all; // The grouped crashes of the release.
    int64_t position;
} cm_group_release;

typedef struct {
    cm_str key, value;
    int64_t count, all; // In the group, and in the project.
    bool stands_out;
} cm_tag_share;

typedef struct {
    cm_str reason, message; // The message has a # for each number.
    int64_t count;
} cm_cause;

typedef struct {
    int64_t count, all;
    CM_VEC(cm_group_release) releases; // The latest, newest first.
    CM_VEC(cm_tag_share) tags;         // By key, the commonest of each first.
    CM_VEC(cm_cause) causes;           // The commonest first.
    cm_steps steps;
} cm_breakdown;

/** The selection has chosen the group's variants. The project's crashes are those of its kind. */
cm_breakdown cm_breakdown_of(const cm_selection *selection, int64_t group);
