// Sums of sessions, by release, environment and hour. Each sum lists the ids that it has counted,
// so that a session which is updated or read again counts once. When it has had no news for a week,
// it drops them and is closed: it then skips the messages from before that time.
#pragma once

#include "groups/db/db.h"
#include "queue/sessions.h"

/** `seen_at` is when the message was written. */
void cm_session_counts_add(cm_db *db, const cm_sessions *sessions, int64_t release,
                           int64_t seen_at);
/** Closes the quiet sums, and removes those from before `oldest_kept`. */
void cm_session_counts_expire(cm_db *db, int64_t oldest_kept);
