#include "groups/db/upkeep.h"

#include "groups/db/sample.h"
#include "groups/db/schema.h"

int64_t cm_upkeep_family_of(cm_db *db, int64_t owner) {
    return cm_db_run(db, "SELECT ifnull((SELECT family FROM variants WHERE owner = ?1), ?1)",
                     CM_INT(owner));
}

void cm_upkeep_list_users(cm_db *db, int64_t group) {
    if (!cm_db_run(db,
                   "SELECT 1 FROM groups WHERE id = ?1 AND NOT lists_users"
                   " AND EXISTS" CM_VARIANTS_OF("?1"),
                   CM_INT(group)))
        return;
    cm_db_run(db, "UPDATE groups SET lists_users = 1 WHERE id = ?", CM_INT(group));
    cm_db_run(db,
              "INSERT INTO group_users SELECT DISTINCT ?1, user, 1 FROM group_users"
              " WHERE grp IN" CM_VARIANTS_OF("?1"),
              CM_INT(group));
}

void cm_upkeep_touch_function(cm_db *db, int64_t place) {
    cm_db_run(db,
              "INSERT OR IGNORE INTO stale_functions"
              " SELECT project, head FROM groups WHERE id = ? AND head IS NOT NULL",
              CM_INT(place));
}

// A reason is free text, which must not outlast its crash. A sample gives the next one.
void cm_upkeep_reason(cm_db *db, int64_t group, bool has_lost) {
    if (!cm_db_run(db,
                   "SELECT reason_from IS NULL OR (?2 AND NOT EXISTS (SELECT 1 FROM crashes"
                   " CROSS JOIN variants v ON v.id = variant WHERE key = reason_from"
                   " AND ?1 IN (v.signature, family))) FROM groups WHERE id = ?1",
                   CM_INT(group), CM_INT(has_lost)))
        return;
    CM_SCOPED(cm_arena) arena = {0};
    cm_samples samples = cm_query_samples(db, group, CM_SAMPLES, &arena);
    cm_db_run(db, "UPDATE groups SET reason = NULL, reason_from = NULL WHERE id = ?",
              CM_INT(group));
    if (samples.count)
        cm_db_run(
            db,
            "UPDATE groups SET reason = nullif(substr(?, 1, 80), ''), reason_from = ? WHERE id = ?",
            CM_TEXT(CM_VEC_LAST(&samples).result.crash->reason),
            CM_INT(CM_VEC_LAST(&samples).crash), CM_INT(group));
}

void cm_upkeep_delete_if_unused(cm_db *db, int64_t group) {
    cm_db_value id = CM_INT(group);
    if (!cm_db_run(db,
                   "SELECT count = 0 AND NOT EXISTS (SELECT 1 FROM group_releases WHERE grp = ?1"
                   " AND type = 'variant') AND NOT EXISTS (SELECT 1 FROM variants WHERE"
                   " signature = ?1 OR place = ?1 OR owner = ?1 OR family = ?1)"
                   " FROM groups WHERE id = ?1",
                   id))
        return;
    cm_db_run(db, "DELETE FROM groups WHERE id = ?", id);
    cm_db_run(db, "DELETE FROM group_releases WHERE grp = ?", id);
    cm_db_run(db, "DELETE FROM alerts WHERE grp = ?", id);
    cm_db_run(db, "DELETE FROM search WHERE variant = ?", id);
    cm_db_run(db, "DELETE FROM meetings WHERE place = ?", id);
    cm_db_run(db, "DELETE FROM old_lines WHERE variant = ?", id);
    cm_db_run(db, "UPDATE old_lines SET place = 0 WHERE place = ?", id);
    int64_t owner = cm_db_run(db, "SELECT owner FROM variants WHERE id = ?", id);
    int64_t place = cm_db_run(db, "DELETE FROM variants WHERE id = ? RETURNING place", id);
    if (!place)
        return;
    cm_upkeep_touch_function(db, owner);
    cm_upkeep_delete_if_unused(db, place);
    cm_upkeep_delete_if_unused(db, owner);
}
