#include "groups/families/merges.h"

#include "groups/db/upkeep.h"

// In this part of queries, `own` is a family id and `target` the one that it is merged into.
#define MERGES                                                                                     \
    " triage t CROSS JOIN groups own ON (own.name, own.project, own.type) = (t.family, "           \
    "t.project, 'family')"                                                                         \
    " CROSS JOIN groups target ON (target.name, target.project, target.type, target.kind) = "      \
    "(merge_into, t.project, 'family', own.kind)"

int64_t cm_merges_target(cm_db *db, int64_t place) {
    int64_t target =
        cm_db_run(db,
                  "SELECT target.id FROM groups asked CROSS JOIN" MERGES " WHERE asked.id = ?1"
                  " AND (t.project, t.family) = (asked.project, asked.name) AND own.id = ?1",
                  CM_INT(place));
    return target ? cm_upkeep_family_of(db, target) : 0;
}

cm_merges cm_merges_list(cm_db *db, cm_arena *arena) {
    cm_merges merges = {0};
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT own.id, target.id, own.project, own.head FROM" MERGES
                        " WHERE merge_into IS NOT NULL");
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &merges,
                     (cm_merge){cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_text(rows, 2, arena),
                                cm_db_text(rows, 3, arena)});
    return merges;
}
