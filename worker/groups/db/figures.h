// One group at a time, as a typed row. queries.h chooses the groups, and says what holds for both.
#pragma once

#include "groups/db/sample.h"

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

/** The crashes of a signature, a family, a reason for failing or an unresolved id. */
typedef struct {
    int64_t id;    // Of its row.
    cm_str name;   // Its id in results, or the failures' reason.
    cm_str family; // The id of a signature's commonest.
    cm_str project, reason, rules;
    cm_str new_in, back_in; // A current release, or empty.
    bool is_spiking, is_regrouped;
    cm_names signature, releases; // The releases are in order, oldest first.
    cm_figures figures;
    int64_t count_in_release; // Without a release to ask for, it is the whole count.
    cm_samples samples;       // In details and failures, newest first.
} cm_group;

typedef CM_VEC(cm_group) cm_groups;

/** A family, or the crashes of an unresolved id, whose variants are their reasons for failing. */
typedef struct {
    cm_group group;
    bool is_unresolved;
    cm_names ids;       // Those that were joined, and its own.
    cm_culprit culprit; // For an unresolved id, only the image.
    cm_str offset;      // In that image, of an unresolved id.
    cm_str message;     // Of the newest sample of the largest variant.
    cm_groups variants; // Signatures with the figures of this family's share, largest first.
    int64_t variant_count;
} cm_family;

/** What to tell of a group. All zero gives no trend and no variants. */
typedef struct {
    cm_str release; // Only variants that have it are listed.
    cm_trend span;
    int64_t most_variants, skipped_variants;
} cm_view;

cm_group cm_query_group(cm_db *db, int64_t id, const cm_view *view, cm_arena *arena);
cm_family cm_query_family(cm_db *db, int64_t id, const cm_view *view, cm_arena *arena);

/** The first column of each row. */
cm_names cm_query_names(cm_db *db, sqlite3_stmt *rows, cm_arena *arena);

/** What to call it: its culprit as written, or else its image and offset, or its id. */
cm_str cm_family_title(const cm_family *family, cm_arena *arena);
/** Such as "draw.cc:88", without the folder. It may be empty. */
cm_str cm_family_place(const cm_family *family, cm_arena *arena);
/** The start of its message, on one line. */
cm_str cm_family_message_line(const cm_family *family, cm_arena *arena);
