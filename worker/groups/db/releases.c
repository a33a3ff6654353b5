#include "groups/db/releases.h"

enum { CURRENT_DAYS = 7 };

typedef struct {
    int64_t id, position, arrived_at, first_seen, fresh_until;
    const char *version; // NULL if the name holds none.
} release;

// "2.4.1" in "v2.4.1" or "viewer@2.4.1", or a name that is only a number.
static const char *version_in(const char *name) {
    static const char digits[] = "0123456789";
    if (!name[strspn(name, digits)])
        return name;
    for (const char *at = name; *(at += strcspn(at, digits)); at += strspn(at, digits)) {
        const char *end = at + strspn(at, digits);
        if (*end == '.' && cm_is_digit(end[1]))
            return at;
    }
    return NULL;
}

// "2.0-rc1" and "2.0b2" come before "2.0", and "2.0+7", "2.0-3" and "2.0 (7)" after it.
static bool is_preview(const char *suffix) {
    return *suffix == '~' || cm_is_letter(suffix[cm_is_one_of(*suffix, "-._ ")]);
}

static int by_time(const void *left, const void *right) {
    const release *a = left, *b = right;
    if (a->arrived_at != b->arrived_at)
        return CM_COMPARE(a->arrived_at, b->arrived_at);
    return a->first_seen != b->first_seen ? CM_COMPARE(a->first_seen, b->first_seen)
                                          : CM_COMPARE(a->id, b->id);
}

static uint64_t take_number(const char **text) {
    char *end = NULL;
    uint64_t number = cm_is_digit(**text) ? strtoull(*text, &end, 10) : 0;
    if (end)
        *text = end + (*end == '.' && cm_is_digit(end[1]));
    return number;
}

static int compare_versions(const char *a, const char *b) {
    while (cm_is_digit(*a) || cm_is_digit(*b)) {
        uint64_t x = take_number(&a), y = take_number(&b);
        if (x != y)
            return CM_COMPARE(x, y);
    }
    return is_preview(a) != is_preview(b) ? is_preview(b) - is_preview(a) : strverscmp(a, b);
}

static int by_version(const void *left, const void *right) {
    int order =
        compare_versions(((const release *)left)->version, ((const release *)right)->version);
    return order ? order : by_time(left, right);
}

static void place(cm_db *db, const release *each, int64_t position, int64_t fresh_until) {
    if (each->position != position || each->fresh_until != fresh_until)
        cm_db_run(db, "UPDATE releases SET position = ?, fresh_until = ? WHERE id = ?",
                  CM_INT(position), CM_INT(fresh_until), CM_INT(each->id));
}

static void arrange(cm_db *db, cm_str project, cm_arena *arena) {
    CM_VEC(release) all = {0};
    size_t versions = 0;
    int64_t start = INT64_MAX;
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT id, position, arrived_at, first_seen, fresh_until, name FROM releases"
                    " WHERE project = ? AND first_seen IS NOT NULL",
                    CM_TEXT(project));
    while (cm_db_next(db, rows)) {
        CM_ROWS_PUSH(arena, &all,
                     (release){cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_int(rows, 2),
                               cm_db_int(rows, 3), cm_db_int(rows, 4),
                               version_in(cm_db_text(rows, 5, arena).data)});
        versions += CM_VEC_LAST(&all).version != NULL;
        start = CM_MIN(start, CM_VEC_LAST(&all).arrived_at);
    }
    // Among versions, a name such as "dev" stays out of the order, at position -1.
    bool has_versions = versions * 2 > all.count;
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++)
        if (!has_versions || all.items[i].version)
            all.items[kept++] = all.items[i];
        else
            place(db, &all.items[i], -1, 0);
    all.count = kept;
    CM_VEC_SORT(&all, has_versions ? by_version : by_time);
    bool has_moved = false;
    for (size_t i = 0; i < all.count; i++) {
        const release *each = &all.items[i];
        // What was already out when counting began is not a fresh release.
        int64_t until = i + 1 == all.count ? INT64_MAX
                        : each->arrived_at >= start + CM_DAY
                            ? each->arrived_at + CURRENT_DAYS * CM_DAY
                            : 0;
        has_moved |= each->position ? each->position != (int64_t)i + 1 : i + 1 < all.count;
        place(db, each, (int64_t)i + 1, until);
    }
    if (has_moved)
        cm_db_run(db,
                  "UPDATE groups SET is_stale = 1 WHERE type IN ('signature', 'family')"
                  " AND project = ? AND count > 0 AND NOT is_stale",
                  CM_TEXT(project));
}

// A beta or a stray version may be the last, while most people run this one. Ties all count.
static void find_busiest(cm_db *db) {
    int64_t now = cm_db_now();
    cm_db_run(db, "DELETE FROM release_hours WHERE hour < ?", CM_INT((now - CM_DAY) / CM_HOUR));
    cm_db_run(db, "UPDATE releases SET busiest_until = 0 WHERE busiest_until");
    cm_db_run(
        db,
        "UPDATE releases SET busiest_until = ? WHERE id IN (SELECT id FROM"
        " (SELECT id, rank() OVER (PARTITION BY project ORDER BY sum(recent.count) DESC) place"
        " FROM release_hours recent CROSS JOIN releases ON id = release"
        " WHERE position > 0 AND recent.count > 0 GROUP BY id) WHERE place = 1)",
        CM_INT(now + CM_DAY));
}

void cm_releases_arrange(cm_db *db) {
    CM_SCOPED(cm_arena) arena = {0};
    CM_VEC(cm_str) projects = {0};
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT DISTINCT project FROM releases WHERE position = 0 AND first_seen IS NOT NULL");
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(&arena, &projects, cm_db_text(rows, 0, &arena));
    for (size_t i = 0; i < projects.count; i++)
        arrange(db, projects.items[i], &arena);
    find_busiest(db);
}

bool cm_release_is_from(cm_db *db, int64_t id, cm_str first, int64_t named_at) {
    CM_SCOPED(cm_arena) arena = {0};
    sqlite3_stmt *row = cm_db_query(db,
                                    "SELECT name, position, (SELECT position FROM releases WHERE "
                                    "project = own.project AND name = ?), arrived_at"
                                    " FROM releases own WHERE id = ?",
                                    CM_TEXT(first), CM_INT(id));
    if (!cm_db_next(db, row))
        return false;
    cm_str name = cm_db_text(row, 0, &arena);
    int64_t position = cm_db_int(row, 1), first_position = cm_db_int(row, 2);
    bool came_later = cm_db_int(row, 3) >= named_at;
    sqlite3_reset(row);
    if (cm_str_equal(name, first))
        return true;
    if (first_position > 0)
        return position >= first_position;
    const char *version = version_in(name.data),
               *first_version = version_in(cm_arena_copy(&arena, first).data);
    return position > 0 &&
           (version && first_version ? compare_versions(version, first_version) >= 0 : came_later);
}
