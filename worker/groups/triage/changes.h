// The changes that a person makes, on the page or with `groups set`. Each is committed at once.
#pragma once

#include "groups/triage/triage.h"

typedef enum {
    CM_FIELD_STATUS,
    CM_FIELD_FIXED_IN,
    CM_FIELD_LINK,
    CM_FIELD_NOTE,
    CM_FIELD_ASSIGNEE,
    CM_FIELD_MERGE_INTO,
    CM_FIELD_COUNT
} cm_field;

extern const char *const cm_field_names[CM_FIELD_COUNT];

typedef struct {
    cm_str project, family, who;
    cm_str values[CM_FIELD_COUNT]; // One with no data stays as it is, and an empty one is cleared.
} cm_change;

/** Fails with CM_USAGE or CM_NOT_FOUND, and then changes nothing. */
bool cm_change_family(cm_db *db, const cm_change *change, cm_error *err);

typedef enum {
    CM_PROJECT_NAME,
    CM_PROJECT_SOURCE_URL,
    CM_PROJECT_SOURCE_ROOT,
    CM_PROJECT_FIELD_COUNT
} cm_project_field;

/** The values are as those of a cm_change. The project need not have a crash yet. */
bool cm_change_project(cm_db *db, cm_str project, const cm_str *values, cm_error *err);
