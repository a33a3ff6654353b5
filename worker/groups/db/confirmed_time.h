// The time by which things are deleted. This machine's clock may have jumped ahead, so it counts
// only as far as something else confirms it: a result's time, or the time that has passed since
// one.
#pragma once

#include "groups/db/db.h"

/** All zero knows nothing. */
typedef struct {
    int64_t time;   // Seconds since 1970, or 0.
    int64_t offset; // What the steady clock lacks to show that time.
} cm_confirmed_time;

/** Takes up the time that was saved, or else that of the latest crash. */
void cm_confirmed_time_load(cm_confirmed_time *confirmed, cm_db *db);
/** Another clock has shown `time`. It may be wrong too, so it counts only up to this machine's. */
void cm_confirmed_time_note(cm_confirmed_time *confirmed, int64_t time);
/** Moves on by the time that has passed, and saves it in the open transaction. */
void cm_confirmed_time_advance(cm_confirmed_time *confirmed, cm_db *db);
