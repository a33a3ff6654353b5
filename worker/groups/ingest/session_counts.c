#include "groups/ingest/session_counts.h"

enum { QUIET_DAYS = 7 };

void cm_session_counts_add(cm_db *db, const cm_sessions *sessions, int64_t release,
                           int64_t seen_at) {
    int64_t sum = cm_db_run(
        db,
        "INSERT INTO sessions(release, hour, environment, heard_at) VALUES(?, ?, ?, ?4)"
        " ON CONFLICT DO UPDATE SET heard_at = max(heard_at, ?4) WHERE closed_at < ?4 RETURNING id",
        CM_INT(release), CM_INT(sessions->hour), CM_TEXT(sessions->environment), CM_INT(seen_at));
    if (!sum)
        return;
    cm_db_value in = CM_INT(sum), id = CM_INT(sessions->id);
    int64_t before = cm_db_run(
        db, "SELECT ifnull((SELECT crashed FROM session_ids WHERE sum = ? AND id = ?), -1)", in,
        id);
    if (sessions->crashed <= before)
        return;
    cm_db_run(db, "INSERT OR REPLACE INTO session_ids VALUES(?, ?, ?)", in, id,
              CM_INT(sessions->crashed));
    cm_db_run(db,
              "UPDATE sessions SET count = count + ?2, crashed = min(crashed + ?3, count + ?2) "
              "WHERE id = ?1",
              in, CM_INT(before < 0 ? sessions->count : 0),
              CM_INT(sessions->crashed - CM_MAX(before, 0)));
}

void cm_session_counts_expire(cm_db *db, int64_t oldest_kept) {
    // An ingester that was away has yet to read the news of that time.
    int64_t latest = cm_db_run(db, "SELECT max(heard_at) FROM sessions");
    int64_t quiet_since = CM_MIN(latest, cm_db_now()) - (int64_t)QUIET_DAYS * CM_DAY;
#define IS_OLD "min(hour, heard_at) < ?1"
#define IS_QUIET "heard_at < ?2 AND closed_at < heard_at"
    cm_db_run(db,
              "DELETE FROM session_ids WHERE sum IN (SELECT id FROM sessions WHERE " IS_OLD
              " OR " IS_QUIET ")",
              CM_INT(oldest_kept), CM_INT(quiet_since));
    cm_db_run(db, "UPDATE sessions SET closed_at = heard_at WHERE " IS_QUIET, CM_INT(0),
              CM_INT(quiet_since));
    cm_db_run(db, "DELETE FROM sessions WHERE " IS_OLD, CM_INT(oldest_kept));
}
