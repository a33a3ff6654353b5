#include "groups/families/moves.h"

#include "groups/db/upkeep.h"

// These two tables are large, so only the variant's share of them is touched.
static void change_sums(cm_moves *moves, int64_t family, int64_t variant, int by) {
    cm_db_run(moves->db,
              "INSERT INTO hours SELECT ?1, hour, count * ?3 FROM hours WHERE grp = ?2"
              " ON CONFLICT DO UPDATE SET count = count + excluded.count",
              CM_INT(family), CM_INT(variant), CM_INT(by));
    cm_db_run(moves->db,
              "INSERT INTO group_users SELECT ?1, user, ?3 FROM group_users WHERE grp = ?2"
              " AND (SELECT lists_users FROM groups WHERE id = ?1)"
              " ON CONFLICT DO UPDATE SET parts = parts + ?3",
              CM_INT(family), CM_INT(variant), CM_INT(by));
    CM_VEC_PUSH(&moves->changed, family);
}

static void move(cm_moves *moves, int64_t variant, int64_t to) {
    cm_db *db = moves->db;
    int64_t from = cm_db_run(db, "SELECT family FROM variants WHERE id = ?", CM_INT(variant));
    if (from == to)
        return;
    cm_upkeep_list_users(db, to);
    change_sums(moves, from, variant, -1);
    change_sums(moves, to, variant, 1);
    cm_db_run(db, "UPDATE variants SET family = ? WHERE id = ?", CM_INT(to), CM_INT(variant));
    // A spike that has raised its alert is the same spike in another family.
    cm_db_run(db,
              "UPDATE groups SET (spiking_until, spiking_since) = (SELECT spiking_until, "
              "spiking_since FROM groups"
              " WHERE id IN (?1, ?2) ORDER BY 1 DESC) WHERE id = ?2",
              CM_INT(from), CM_INT(to));
    // A family that is joined to another as a whole brings its triage, if the other has none.
    cm_db_run(
        db,
        "INSERT OR IGNORE INTO takeovers SELECT ?1, name, name FROM groups g WHERE id = ?2"
        " AND id = (SELECT place FROM variants WHERE id = ?1) AND EXISTS (SELECT 1 FROM triage"
        " WHERE (project, family) = (g.project, g.name) AND merge_into IS NULL)",
        CM_INT(variant), CM_INT(from));
}

void cm_moves_set_owner(cm_moves *moves, int64_t variant, int64_t owner) {
    cm_db *db = moves->db;
    CM_VEC_PUSH(&moves->changed,
                cm_db_run(db, "SELECT owner FROM variants WHERE id = ?", CM_INT(variant)));
    move(moves, variant, cm_upkeep_family_of(db, owner));
    cm_db_run(db, "UPDATE variants SET owner = ? WHERE id = ?", CM_INT(owner), CM_INT(variant));
}

void cm_moves_set_family(cm_moves *moves, int64_t owner, int64_t family) {
    int64_t from = cm_upkeep_family_of(moves->db, owner);
    while (from != family) {
        int64_t variant =
            cm_db_run(moves->db, "SELECT id FROM variants WHERE owner = ? AND family = ? LIMIT 1",
                      CM_INT(owner), CM_INT(from));
        if (!variant)
            return;
        move(moves, variant, family);
    }
}

static void recount(cm_db *db, int64_t id) {
#define VARIANTS " IN (SELECT id FROM variants WHERE family = ?1)"
    cm_db_value family = CM_INT(id);
    cm_db_run(db, "DELETE FROM hours WHERE grp = ? AND count = 0", family);
    cm_db_run(db, "DELETE FROM group_users WHERE grp = ? AND parts = 0", family);
    cm_db_run(db, "DELETE FROM group_releases WHERE grp = ?", family);
    cm_db_run(db,
              "INSERT INTO group_releases SELECT ?1, release, sum(count), min(first_seen),"
              " max(last_seen), max(has_expired) FROM group_releases WHERE grp" VARIANTS
              " GROUP BY release",
              family);
    cm_db_run(db,
              "UPDATE groups SET is_stale = 1, (count, users, first_seen, last_seen, known_since) ="
              " (SELECT ifnull(sum(count), 0), ifnull(sum(users), 0), min(first_seen),"
              " max(last_seen), min(known_since) FROM groups WHERE id" VARIANTS ") WHERE id = ?1",
              family);
    cm_db_run(db,
              "UPDATE groups SET users = (SELECT count(*) FROM group_users WHERE grp = ?1)"
              " WHERE id = ?1 AND lists_users",
              family);
    cm_upkeep_reason(db, id, true);
    cm_upkeep_delete_if_unused(db, id);
#undef VARIANTS
}

static int by_id(const void *left, const void *right) {
    return CM_COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

void cm_moves_finish(cm_moves *moves) {
    CM_VEC_SORT(&moves->changed, by_id);
    for (size_t i = 0; i < moves->changed.count; i++)
        if (!i || moves->changed.items[i] != moves->changed.items[i - 1])
            recount(moves->db, moves->changed.items[i]);
    moves->changed.count = 0;
}
