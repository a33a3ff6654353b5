// The two things that are stored as JSON: a group's samples, and its signature.
#pragma once

#include "groups/db/db.h"

typedef CM_VEC(cm_str) cm_names;

typedef struct {
    cm_str function, file, line, image, place, trust;
    bool is_inline, is_ambiguous;
} cm_sample_frame;

typedef struct {
    int64_t crash, time;
    cm_str stored;
    cm_str id, release, reason, fault_address, os, arch, message, failure;
    bool is_provisional, is_truncated;
    CM_VEC(cm_sample_frame) frames;
} cm_sample;

typedef CM_VEC(cm_sample) cm_samples;

/** Newest first. They live in the arena. */
cm_samples cm_query_samples(cm_db *db, int64_t group, cm_arena *arena);
/** Reads the column `signature`. The names live in the arena. */
cm_names cm_signature_names(cm_str stored, cm_arena *arena);
