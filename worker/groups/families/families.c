#include "groups/families/families.h"

#include "groups/db/upkeep.h"
#include "groups/families/joins.h"
#include "groups/families/meetings.h"
#include "groups/families/merges.h"
#include "groups/families/old_crashes.h"

enum { LONGEST_CHAIN = 16 };

// Returns whether it moved. The ids that are joined to it go along.
static bool follow_target(cm_moves *moves, const cm_merge *merge, cm_arena *arena) {
    int64_t from = cm_upkeep_family_of(moves->db, merge->place),
            to = cm_upkeep_family_of(moves->db, merge->target);
    if (from != to && merge->function.size)
        cm_joins_arrange(moves, merge->project, merge->function, arena);
    else
        cm_moves_set_family(moves, merge->place, to);
    return cm_upkeep_family_of(moves->db, merge->place) != from;
}

// A target may have moved, and may itself be merged.
static void follow_targets(cm_moves *moves) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_merges merges = cm_merges_list(moves->db, &arena);
    bool has_moved = true;
    for (int round = 0; has_moved && round < LONGEST_CHAIN; round++) {
        has_moved = false;
        for (size_t i = 0; i < merges.count; i++)
            has_moved |= follow_target(moves, &merges.items[i], &arena);
    }
}

void cm_families_arrange(cm_db *db) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_old_crashes_note(db);
    cm_meetings_note(db);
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
    follow_targets(&moves);
    cm_moves_finish(&moves);
}
