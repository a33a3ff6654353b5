#include "groups/query/lookup.h"

enum { MOST_SUCCESSORS = 16 };

cm_str cm_lookup_project(cm_db *db, cm_str name, cm_arena *arena) {
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT name FROM projects WHERE ?1 IN (name, title) ORDER BY name = ?1 DESC",
        CM_TEXT(name));
    return cm_str_or(cm_db_first_text(db, rows, arena), name);
}

cm_str cm_lookup_project_title(cm_db *db, cm_str project, cm_arena *arena) {
    return cm_lookup_project_settings(db, project, arena).title;
}

// A triaged id whose crashes have all moved still leads to where they went.
int64_t cm_lookup_family(cm_db *db, cm_str project, cm_str id, cm_str kind) {
    CM_SCOPED(cm_arena) arena = {0};
    int64_t family = 0;
    for (int i = 0; i < MOST_SUCCESSORS && id.size && !family; i++) {
        family = cm_db_run(
            db,
            "SELECT id FROM groups WHERE id IN (SELECT family FROM variants WHERE place IN"
            " (SELECT id FROM groups WHERE name = ?1 AND type = 'family')) AND +count"
            " AND (?2 = '' OR +project = ?2) ORDER BY project = ?2 DESC, kind = ?3 DESC, name = ?1 "
            "DESC, count DESC",
            CM_TEXT(id), CM_TEXT(project), CM_TEXT(cm_str_or(kind, cm_str_of("crash"))));
        if (!family)
            id = cm_db_first_text(
                db,
                cm_db_query(
                    db,
                    "SELECT successor FROM triage WHERE (?1 = '' OR project = ?1) AND family = ?2",
                    CM_TEXT(project), CM_TEXT(id)),
                &arena);
    }
    return family;
}

cm_project cm_lookup_project_settings(cm_db *db, cm_str project, cm_arena *arena) {
    cm_project found = {.title = project};
    sqlite3_stmt *row = cm_db_query(
        db, "SELECT ifnull(title, name), source_url, source_root FROM projects WHERE name = ?",
        CM_TEXT(project));
    while (cm_db_next(db, row))
        found = (cm_project){cm_db_text(row, 0, arena), cm_db_text(row, 1, arena),
                             cm_db_text(row, 2, arena)};
    return found;
}
