// The rows that a crash refers to: its variant, culprit, release and images. They are found by
// their names, or made, and then remembered, so that most crashes need no query for them.
#pragma once

#include "base/string_set.h"
#include "groups/db/db.h"
#include "groups/ingest/result_summary.h"

typedef struct {
    int64_t id;
    // Of a variant:
    struct cm_sample_list *samples; // NULL until they are needed.
    int room_for_causes;
    int64_t place;
    int64_t line, distance; // Of the last culprit that it made.
} cm_known_row;

/** All zero is empty. */
typedef struct {
    cm_string_set names;
    CM_VEC(cm_known_row *) known; // In the arena of `names`.
    cm_buf key, images;
} cm_row_ids;

/** Leaves it empty. Call it also when rows may have been deleted. */
void cm_row_ids_deinit(cm_row_ids *ids);

/** Where the `id` of these two is 0, the caller sets it. They last until cm_row_ids_deinit. */
cm_known_row *cm_row_ids_variant(cm_row_ids *ids, const cm_result_summary *summary);
cm_known_row *cm_row_ids_culprit(cm_row_ids *ids, const cm_result_summary *summary);
/** 0 for no release. */
int64_t cm_row_ids_release(cm_row_ids *ids, cm_db *db, cm_str project, cm_str name);
/** As the column `images` holds them. Valid until it is called again. */
cm_str cm_row_ids_images(cm_row_ids *ids, cm_db *db, const cm_result_summary *summary);
