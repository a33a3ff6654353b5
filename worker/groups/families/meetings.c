#include "groups/families/meetings.h"

#include "groups/db/upkeep.h"

enum { FEW_CULPRITS = 50 };

// An id's first culprits settle its line and its file, and cost little to read.
static bool is_young(cm_db *db, int64_t place, int64_t last_seen) {
    return cm_db_run(
        db,
        "SELECT count(*) < ?3 FROM (SELECT 1 FROM culprits WHERE place = ?1 AND id <= ?2 LIMIT ?3)",
        CM_INT(place), CM_INT(last_seen), CM_INT(FEW_CULPRITS));
}

// A meeting is kept under both ids, and goes when either loses a culprit.
static bool meets_anew(cm_db *db, int64_t place, int64_t other, int64_t last_seen) {
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT DISTINCT sign(a.line - b.line) FROM culprits a "
                                     "INDEXED BY culprits_by_place CROSS JOIN culprits b"
                                     " INDEXED BY culprits_by_build ON b.place = ?2 AND b.build = "
                                     "a.build WHERE a.place = ?1 AND a.id > ?3",
                                     CM_INT(place), CM_INT(other), CM_INT(last_seen));
    bool is_new = false;
    while (cm_db_next(db, rows)) {
        cm_db_run(db, "INSERT OR IGNORE INTO meetings VALUES(?1, ?2, ?3), (?2, ?1, -?3)",
                  CM_INT(place), CM_INT(other), CM_INT(cm_db_int(rows, 0)));
        is_new |= cm_db_changes(db) > 0;
    }
    return is_new;
}

// Such ids meet by their releases, which no index finds.
static bool differ_in_naming_images(cm_db *db, int64_t place, int64_t other) {
#define NAMES_IMAGE(id)                                                                            \
    "(SELECT image_id <> '' FROM culprits WHERE place = " id " ORDER BY id DESC LIMIT 1)"
    return cm_db_run(db, "SELECT " NAMES_IMAGE("?1") " <> " NAMES_IMAGE("?2"), CM_INT(place),
                     CM_INT(other));
#undef NAMES_IMAGE
}

static bool has_news(cm_db *db, int64_t place, int64_t last_seen) {
    if (is_young(db, place, last_seen))
        return true;
    sqlite3_stmt *others =
        cm_db_query(db,
                    "SELECT p.id FROM groups own CROSS JOIN groups p ON (p.project, p.head, "
                    "p.type) = (own.project, own.head, 'family')"
                    " WHERE own.id = ?1 AND p.id <> ?1",
                    CM_INT(place));
    bool is_new = false;
    while (cm_db_next(db, others))
        is_new |= meets_anew(db, place, cm_db_int(others, 0), last_seen) ||
                  differ_in_naming_images(db, place, cm_db_int(others, 0));
    return is_new;
}

void cm_meetings_note(cm_db *db) {
    int64_t last_seen = cm_db_run(db, "SELECT last_culprit FROM state");
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT DISTINCT place FROM culprits NOT INDEXED WHERE id > ?", CM_INT(last_seen));
    while (cm_db_next(db, rows))
        if (has_news(db, cm_db_int(rows, 0), last_seen))
            cm_upkeep_touch_function(db, cm_db_int(rows, 0));
    cm_db_run(db, "UPDATE state SET last_culprit = (SELECT ifnull(max(id), 0) FROM culprits)");
}
