// One crash, by its id.
#pragma once

#include "groups/db/sample.h"

typedef struct {
    int64_t key, variant; // 0 if there is no such crash.
    cm_str project, id;   // As they are stored.
} cm_crash_place;

/** Without a project it tries all. A UUID is found in any case, with or without its dashes. */
cm_crash_place cm_crash_find(cm_db *db, cm_str project, cm_str id, cm_arena *arena);

typedef struct {
    cm_crash_place place;
    cm_str project_title, kind, release;
    bool is_failure;
    cm_str signature, family; // Of a failure, its reason and its unresolved id.
    int64_t time;
    cm_sample sample; // Its `crash` is 0 if no form of the result is kept.
} cm_crash_details;

cm_crash_details cm_query_crash(cm_db *db, cm_str project, cm_str id, cm_arena *arena);
