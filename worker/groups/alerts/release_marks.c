#include "groups/alerts/release_marks.h"

// A group that was in more releases is not new, and only these say whether it is back.
enum { LATEST_RELEASES = 32, QUIET_SHARE = 10 };

typedef struct cm_ordered_release {
    int64_t id, count, arrived_at;
    bool follows_crashes; // An earlier release of its project has some.
} ordered_release;

void cm_release_order_deinit(cm_release_order *order) {
    free(order->all.items);
    cm_intmap_deinit(&order->numbers);
}

static void read_order(cm_release_order *order, cm_db *db) {
    CM_SCOPED(cm_buf) project = {0};
    sqlite3_stmt *rows = cm_db_query(db, "SELECT id, count, arrived_at, project FROM releases "
                                         "WHERE position > 0 ORDER BY project, position");
    for (bool has_crashes = false; cm_db_next(db, rows);) {
        has_crashes &= cm_str_equal(cm_buf_str(&project), cm_db_bytes(rows, 3));
        project.size = 0;
        cm_buf_add_str(&project, cm_db_bytes(rows, 3));
        CM_VEC_PUSH(&order->all, (ordered_release){cm_db_int(rows, 0), cm_db_int(rows, 1),
                                                   cm_db_int(rows, 2), has_crashes});
        *cm_intmap_at(&order->numbers, (uint64_t)cm_db_int(rows, 0)) = (uint32_t)order->all.count;
        has_crashes |= cm_db_int(rows, 1) > 0;
    }
    order->is_read = true;
}

// A release is quiet for a group only if it had crashes enough for the group to show up. Nor can a
// group be back in a release, such as a beta, that was out before the quiet ones.
static bool is_back(const ordered_release *before, const ordered_release *now) {
    int64_t quiet = 0;
    for (const ordered_release *each = before + 1; each < now; each++) {
        quiet += each->arrived_at <= now->arrived_at + CM_HOUR ? each->count : 0;
        if (quiet && quiet * QUIET_SHARE >= before->count)
            return true;
    }
    return false;
}

// Releases need not arrive in their order, so one that the latest leave out may lie in a gap.
static bool occurs_between(cm_db *db, int64_t group, const ordered_release *before,
                           const ordered_release *now) {
    return cm_db_run(
        db,
        "SELECT 1 FROM releases r CROSS JOIN group_releases ON grp = ?1 AND release = r.id"
        " WHERE project = (SELECT project FROM releases WHERE id = ?2) AND position > (SELECT "
        "position FROM releases WHERE id = ?2)"
        " AND position < (SELECT position FROM releases WHERE id = ?3) LIMIT 1",
        CM_INT(group), CM_INT(before->id), CM_INT(now->id));
}

static int rising(const void *left, const void *right) {
    return CM_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

cm_release_marks cm_release_marks_of(cm_release_order *order, cm_db *db, int64_t group) {
    if (!order->is_read)
        read_order(order, db);
    uint32_t seen[LATEST_RELEASES];
    size_t count = 0, rows_read = 0;
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT release FROM group_releases WHERE grp = ? ORDER BY release DESC LIMIT ?",
        CM_INT(group), CM_INT(LATEST_RELEASES));
    for (; cm_db_next(db, rows); rows_read++) {
        seen[count] = cm_intmap_get(&order->numbers, (uint64_t)cm_db_int(rows, 0));
        count += seen[count] > 0;
    }
    cm_release_marks marks = {0};
    if (!count)
        return marks;
    cm_sort(seen, count, sizeof *seen, rising);
    const ordered_release *all = order->all.items, *first = &all[seen[0] - 1];
    bool is_whole = rows_read < LATEST_RELEASES;
    marks.first = first->id;
    marks.new_in = is_whole && first->follows_crashes ? first->id : 0;
    for (size_t i = count - 1; i && !marks.back_in; i--) {
        const ordered_release *before = &all[seen[i - 1] - 1], *now = &all[seen[i] - 1];
        if (is_back(before, now) && (is_whole || !occurs_between(db, group, before, now)))
            marks.back_in = now->id;
    }
    return marks;
}
