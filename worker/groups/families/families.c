#include "groups/families/families.h"

#include "groups/families/joins.h"
#include "groups/families/old_crashes.h"

void cm_families_arrange(cm_db *db) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_old_crashes_note(db);
    cm_db_run(db, "INSERT OR IGNORE INTO stale_functions SELECT project, head FROM variants"
                  " CROSS JOIN groups ON groups.id = place WHERE is_new AND NOT is_old");
    cm_db_run(db, "UPDATE variants SET is_new = 0,"
                  " batch = ifnull(batch, (SELECT max(id) FROM variants)) WHERE is_new");
    CM_SCOPED(cm_moves) moves = {.db = db};
    sqlite3_stmt *rows = cm_db_query(db, "SELECT project, function FROM stale_functions");
    for (; cm_db_next(db, rows); cm_arena_reset(&arena)) {
        cm_str project = cm_db_text(rows, 0, &arena), function = cm_db_text(rows, 1, &arena);
        cm_joins_arrange(&moves, project, function, &arena);
        cm_old_crashes_arrange(&moves, project, function, &arena);
    }
    cm_db_run(db, "DELETE FROM stale_functions");
    cm_moves_finish(&moves);
}
