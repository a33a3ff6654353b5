// The two things that are stored as JSON: a group's samples, and its signature.
#pragma once

#include "groups/db/db.h"
#include "result/reader.h"

typedef CM_VEC(cm_str) cm_names;

typedef struct {
    int64_t crash, time;
    cm_str stored;
    cm_result result; // What `stored` says. Its crash has one thread.
} cm_sample;

typedef CM_VEC(cm_sample) cm_samples;

/** Newest first, without any that cannot be read. They live in the arena. */
cm_samples cm_query_samples(cm_db *db, int64_t group, cm_arena *arena);
/** Reads the column `signature`. The names live in the arena. */
cm_names cm_signature_names(cm_str stored, cm_arena *arena);
