#include "groups/triage/follow_up.h"

#include "groups/db/releases.h"

typedef struct {
    cm_str project, family; // The heir.
    cm_str old_place, old_family;
} succession;

// In this part of queries, ?1 is a project.
#define LATEST_ID(family)                                                                          \
    " ifnull((SELECT successor FROM triage WHERE (project, family) = (?1, " family ")), " family ")"

// When rules are taken back, crashes return to an id whose triage went on with them.
static void drop_what_was_handed_on(cm_db *db, const succession *step, cm_str from) {
    cm_db_value project = CM_TEXT(step->project), heir = CM_TEXT(step->family);
    cm_db_run(db,
              "WITH RECURSIVE later(id) AS (SELECT ?2 UNION SELECT successor FROM later"
              " CROSS JOIN triage ON (project, family) = (?1, id))"
              " DELETE FROM triage WHERE (project, family) = (?1, ?2) AND ?2 <> ?3 AND ?3 IN later"
              " AND (SELECT successor IS NULL FROM triage WHERE (project, family) = (?1, ?3))",
              project, heir, CM_TEXT(from));
    if (cm_db_changes(db))
        cm_db_run(db, "DELETE FROM history WHERE project = ? AND family = ?", project, heir);
}

// An id that was merged hands on its merge, and any other id its family's triage. Returns whether
// the heir took any.
static bool inherit(cm_db *db, const succession *step) {
    cm_db_value project = CM_TEXT(step->project), heir = CM_TEXT(step->family);
    bool is_merged =
        cm_db_run(db, "SELECT merge_into IS NOT NULL FROM triage WHERE project = ? AND family = ?",
                  project, CM_TEXT(step->old_place));
    cm_str from = is_merged ? step->old_place : step->old_family;
    if (cm_str_equal(step->old_family, step->family))
        return false;
    drop_what_was_handed_on(db, step, from);
    cm_db_run(db,
              "INSERT OR IGNORE INTO triage SELECT project, ?2, status, fixed_in, changed_at, "
              "link, note, assignee," LATEST_ID(
                  "old.merge_into") ", NULL FROM triage old WHERE project = ?1 AND family = ?3",
              project, heir, CM_TEXT(from));
    if (!cm_db_changes(db))
        return false;
    cm_db_run(db,
              "INSERT INTO history SELECT NULL, project, ?2, time, who, field, value FROM history"
              " WHERE project = ?1 AND family = ?3 ORDER BY id",
              project, heir, CM_TEXT(from));
    cm_history_add(db, step->project, step->family,
                   (cm_history_entry){.field = CM_LITERAL("taken_over"), from});
    cm_db_run(
        db,
        "UPDATE triage SET successor = ?2 WHERE project = ?1 AND family = ?3 AND successor IS NULL",
        project, heir, CM_TEXT(from));
    cm_db_run(
        db,
        "UPDATE triage SET merge_into = ?2 WHERE project = ?1 AND merge_into = ?3 AND family <> ?2",
        project, heir, CM_TEXT(from));
    return true;
}

typedef CM_VEC(succession) successions;

static bool inherit_all(cm_db *db, sqlite3_stmt *rows) {
    CM_SCOPED(cm_arena) arena = {0};
    successions steps = {0};
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(&arena, &steps,
                     (succession){cm_db_text(rows, 0, &arena), cm_db_text(rows, 1, &arena),
                                  cm_db_text(rows, 2, &arena), cm_db_text(rows, 3, &arena)});
    bool has_inherited = false;
    for (size_t i = 0; i < steps.count; i++)
        has_inherited |= inherit(db, &steps.items[i]);
    return has_inherited;
}

// A few crashes that stray from a family must not hide another bug. So while the old family has
// crashes, only a new one inherits, and only if other rules made it or it has as many.
bool cm_follow_up_takeovers(cm_db *db) {
    bool has_inherited = inherit_all(
        db, cm_db_query(db, "SELECT heir.project, heir.name, t.place, t.family FROM takeovers t"
                            " CROSS JOIN variants v ON v.id = variant"
                            " CROSS JOIN groups heir ON heir.id = v.family AND heir.type = 'family'"
                            " WHERE NOT EXISTS (SELECT 1 FROM groups old"
                            " WHERE (name, project, type) = (t.family, heir.project, 'family')"
                            " AND old.count > 0 AND (heir.is_announced"
                            " OR (NOT heir.is_regrouped AND old.count > heir.count)))"
                            " ORDER BY heir.count DESC"));
    cm_db_run(db, "DELETE FROM takeovers");
    return has_inherited;
}

bool cm_follow_up_regrouped(cm_db *db, int64_t family, int64_t older_variant) {
    return inherit_all(
        db, cm_db_query(db,
                        "SELECT project, name, (SELECT name FROM groups WHERE id = place), (SELECT "
                        "name FROM groups WHERE id = family)"
                        " FROM groups CROSS JOIN variants v ON v.id = ?2 WHERE groups.id = ?1",
                        CM_INT(family), CM_INT(older_variant)));
}

static void reopen(cm_db *db, cm_str project, cm_str family, cm_str release) {
    cm_db_run(db, "UPDATE triage SET status = 'regressed' WHERE project = ? AND family = ?",
              CM_TEXT(project), CM_TEXT(family));
    cm_history_add(db, project, family,
                   (cm_history_entry){.field = CM_LITERAL("regressed"), release});
}

cm_regressions cm_follow_up_fixes(cm_db *db, cm_arena *arena) {
    cm_regressions found = {0};
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT f.id, release, f.project, f.name, fixed_in, time >= changed_at, "
                        "(SELECT name FROM releases WHERE id = release), changed_at"
                        " FROM arrivals CROSS JOIN variants v ON v.id = variant CROSS JOIN groups "
                        "f ON f.id = v.family AND type = 'family' AND f.count > 0"
                        " CROSS JOIN triage t ON (t.project, t.family, status) = (f.project, "
                        "f.name, 'fixed') ORDER BY f.id, time");
    while (cm_db_next(db, rows)) {
        cm_regression each = {cm_db_int(rows, 0), cm_db_int(rows, 1)};
        cm_str fixed_in = cm_db_bytes(rows, 4);
        bool is_after_fix = fixed_in.size
                                ? cm_release_is_from(db, each.release, fixed_in, cm_db_int(rows, 7))
                                : cm_db_int(rows, 5);
        if (!is_after_fix || (found.count && CM_VEC_LAST(&found).family == each.family))
            continue;
        reopen(db, cm_db_bytes(rows, 2), cm_db_bytes(rows, 3), cm_db_bytes(rows, 6));
        CM_ROWS_PUSH(arena, &found, each);
    }
    cm_db_run(db, "DELETE FROM arrivals");
    return found;
}
