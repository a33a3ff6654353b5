// Which images were needed when, so that only the others are removed. An upload leaves its time in
// `uploaded/xx/ID`. A worker lists the debug ids of one day's crashes in `used/TIME-RANDOM`.
#pragma once

#include <pthread.h>

#include "base/string_set.h"
#include "model/id.h"
#include "store/marker.h"

/** What this process has noted since it began its present file. */
typedef struct {
    pthread_mutex_t lock;
    cm_string_set ids;
    size_t saved_count;
    int64_t begun_at;
    uint32_t writer;
} cm_uses;

/** As cm_store_note_use and cm_store_save_uses. */
void cm_uses_note(cm_uses *uses, const cm_debug_id *image);
bool cm_uses_save(cm_uses *uses, cm_marker *marker, cm_error *err);
bool cm_uses_note_upload(cm_backend *backend, const cm_debug_id *image, cm_error *err);

/** What the workers have written. All zero is empty. */
typedef struct {
    cm_string_set ids;
    int64_t known_since; // The time of the oldest file, or 0.
} cm_recent_uses;

/** Adds the images that may have been used at or after `since`. */
bool cm_recent_uses_read(cm_recent_uses *uses, cm_backend *backend, int64_t since, cm_error *err);
static inline void cm_recent_uses_deinit(cm_recent_uses *uses) { cm_string_set_deinit(&uses->ids); }
/** Removes the files from before `since`, but for the last, which shows that workers wrote then. */
bool cm_uses_remove_old(cm_backend *backend, int64_t since, cm_error *err);
