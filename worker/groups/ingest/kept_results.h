// Whole results, up to a size limit. The oldest go first. A sample's stays while the samples take
// less than half of the room, and otherwise gives way to its short form.
#pragma once

#include "db/db.h"

enum { CM_DEFAULT_RESULTS_MIB = 1024 };

/** Set the first two. */
typedef struct {
    cm_db *db;
    int64_t most_bytes;
    int64_t oldest;              // The slots before it have a result only if they are samples,
    int64_t bytes, sample_bytes; // and those take the second of these.
} cm_kept_results;

/** Call these two at each end of a transaction. */
void cm_kept_results_load(cm_kept_results *self);
void cm_kept_results_save(const cm_kept_results *self);

/** Call it once the crash is a sample, if it is to be one. */
void cm_kept_results_add(cm_kept_results *self, int64_t slot, int64_t crash, cm_str packed);
/** Whether the slot has a result, and that is another one. */
bool cm_kept_results_differ(const cm_kept_results *self, int64_t slot, cm_str packed);
void cm_kept_results_remove(cm_kept_results *self, int64_t slot);
/** The crash is no longer a sample. */
void cm_kept_results_release(cm_kept_results *self, int64_t slot);
