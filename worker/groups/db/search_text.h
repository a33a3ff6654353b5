// What a search looks through for each variant: its ids, its signature, and the message, functions,
// files and images of one of its crashes. Each is a line.
#pragma once

#include "db/db.h"
#include "model/crash.h"

/** `crash` may be NULL. */
void cm_search_text_set(cm_db *db, int64_t variant, int64_t key, const cm_crash *crash);
/** Takes it from the variant's newest sample, so that nothing of a removed crash stays. */
void cm_search_text_renew(cm_db *db, int64_t variant);
/** A function moves from release to release, and the line that a row shows must be found. */
void cm_search_text_add_place(cm_db *db, int64_t variant, const cm_location *culprit);
