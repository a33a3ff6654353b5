#include "groups/ingest/sums.h"

#include "base/cursor.h"
#include "groups/db/upkeep.h"
#include "groups/ingest/release_times.h"
#include "groups/ingest/result_summary.h"

// A crash that seems to have waited longer to be sent is more likely to have a wrong clock.
enum { LONGEST_DELAY = 30 * CM_DAY };

static void sum_table_deinit(cm_sum_table *table) {
    cm_intmap_deinit(&table->places);
    free(table->all.items);
}

void cm_sums_deinit(cm_sums *sums) {
    sum_table_deinit(&sums->groups);
    sum_table_deinit(&sums->releases);
    sum_table_deinit(&sums->culprits);
    sum_table_deinit(&sums->images);
    sum_table_deinit(&sums->release_hours);
    sum_table_deinit(&sums->release_totals);
    sum_table_deinit(&sums->hours);
    free(sums->users.items);
}

static cm_sum *sum_at(cm_sum_table *table, int64_t group, int64_t within) {
    uint32_t *place = cm_intmap_at(&table->places, (uint64_t)group << 32 | (uint64_t)within);
    if (!*place) {
        CM_VEC_PUSH(&table->all, (cm_sum){group, within, .first = INT64_MAX,
                                          .arrived_at = INT64_MAX, .first_gone = INT64_MAX});
        *place = (uint32_t)table->all.count;
    }
    return &table->all.items[*place - 1];
}

typedef struct {
    int64_t ids[3]; // The variant is first.
    size_t count;
} crash_groups;

// A variant changes its family only between transactions.
static crash_groups groups_of(cm_sums *sums, cm_db *db, const cm_crash_row *crash) {
    cm_sum *sum = sum_at(&sums->groups, crash->variant, 0);
    if (!sum->is_variant) {
        sum->is_variant = true;
        sqlite3_stmt *rows = cm_db_query(db, "SELECT signature, family FROM variants WHERE id = ?",
                                         CM_INT(crash->variant));
        while (cm_db_next(db, rows)) {
            sum->signature = cm_db_int(rows, 0);
            sum->family = cm_db_int(rows, 1);
        }
    }
    return (crash_groups){{crash->variant, sum->signature, sum->family}, sum->family ? 3 : 2};
}

// Returns the sum for the group and the crash's release.
static cm_sum *change_group(cm_sums *sums, int64_t group, const cm_crash_row *crash, int by) {
    cm_sum *release = sum_at(&sums->releases, group, crash->release);
    release->is_variant = group == crash->variant;
    release->count += by;
    sum_at(&sums->hours, group, crash->time / CM_HOUR)->count += by;
    return release;
}

// Returns the sum for the crash's culprit.
static cm_sum *change_others(cm_sums *sums, const cm_crash_row *crash, int by) {
    if (crash->release && crash->rank != CM_RANK_FAILURE) {
        sum_at(&sums->release_hours, crash->release, crash->time / CM_HOUR)->count += by;
        sum_at(&sums->release_totals, 0, crash->release)->count += by;
    }
    for (cm_cursor images = cm_cursor_over(crash->images); images.rest.size;) {
        uint64_t code = cm_cursor_varint(&images);
        cm_sum *image = sum_at(&sums->images, 0, (int64_t)(code / 2));
        image->count += by;
        image->other += code % 2 ? by : 0;
    }
    cm_sum *culprit = sum_at(&sums->culprits, 0, crash->culprit);
    culprit->count += by;
    return culprit;
}

void cm_sums_add(cm_sums *sums, cm_db *db, const cm_crash_row *crash, int64_t arrived_at,
                 bool is_news) {
    int64_t known_since = crash->time < arrived_at - LONGEST_DELAY ? arrived_at : crash->time;
    crash_groups groups = groups_of(sums, db, crash);
    for (size_t i = 0; i < groups.count; i++) {
        cm_sum *sum = change_group(sums, groups.ids[i], crash, 1);
        sum->first = CM_MIN(sum->first, crash->time);
        sum->last = CM_MAX(sum->last, crash->time);
        sum->last_news = CM_MAX(sum->last_news, is_news ? crash->time : 0);
        cm_sum *group = sum_at(&sums->groups, groups.ids[i], 0);
        group->count++;
        group->first = CM_MIN(group->first, crash->time);
        group->last = CM_MAX(group->last, crash->time);
        group->arrived_at = CM_MIN(group->arrived_at, known_since);
    }
    if (crash->release && crash->rank != CM_RANK_FAILURE) {
        cm_sum *release = sum_at(&sums->release_totals, 0, crash->release);
        release->first = CM_MIN(release->first, crash->time);
        release->arrived_at = CM_MIN(release->arrived_at, arrived_at);
    }
    cm_sum *culprit = change_others(sums, crash, 1);
    culprit->last = CM_MAX(culprit->last, crash->time);
}

void cm_sums_remove(cm_sums *sums, cm_db *db, const cm_crash_row *crash, bool expired) {
    crash_groups groups = groups_of(sums, db, crash);
    for (size_t i = 0; i < groups.count; i++) {
        cm_sum *sum = change_group(sums, groups.ids[i], crash, -1);
        sum->first_gone = CM_MIN(sum->first_gone, crash->time);
        sum->last_gone = CM_MAX(sum->last_gone, crash->time);
        sum->has_expired |= expired;
        cm_sum *group = sum_at(&sums->groups, groups.ids[i], 0);
        group->count--;
        group->first_gone = CM_MIN(group->first_gone, crash->time);
        group->last_gone = CM_MAX(group->last_gone, crash->time);
    }
    change_others(sums, crash, -1)->has_expired |= expired;
    sums->has_removed = true;
}

// Returns 1 if the user thereby came to the group, and -1 if they left it.
static int change_listed_user(cm_db *db, cm_user_change change) {
    cm_db_value group = CM_INT(change.group), user = CM_INT(change.user), by = CM_INT(change.by);
    if (change.by > 0)
        cm_db_run(db, "INSERT OR IGNORE INTO group_users VALUES(?, ?, ?)", group, user, by);
    else
        cm_db_run(db, "DELETE FROM group_users WHERE grp = ? AND user = ? AND parts = -?", group,
                  user, by);
    if (cm_db_changes(db))
        return change.by > 0 ? 1 : -1;
    cm_db_run(db, "UPDATE group_users SET parts = parts + ? WHERE grp = ? AND user = ?", by, group,
              user);
    return 0;
}

static bool lists_users(const cm_sums *sums, cm_db *db, cm_sum *group) {
    if (group->asked_at != sums->variants_made + 1) {
        group->asked_at = sums->variants_made + 1;
        group->lists_users =
            cm_db_run(db, "SELECT lists_users FROM groups WHERE id = ?", CM_INT(group->group));
    }
    return group->lists_users;
}

void cm_sums_change_user(cm_sums *sums, cm_db *db, const cm_crash_row *crash, int64_t by) {
    int change =
        crash->user ? change_listed_user(db, (cm_user_change){crash->variant, crash->user, by}) : 0;
    if (!change)
        return;
    crash_groups groups = groups_of(sums, db, crash);
    for (size_t i = 0; i < groups.count; i++) {
        cm_sum *group = sum_at(&sums->groups, groups.ids[i], 0);
        if (i && lists_users(sums, db, group))
            CM_VEC_PUSH(&sums->users, (cm_user_change){group->group, crash->user, change});
        else
            group->other += change;
    }
}

static int by_group_and_user(const void *left, const void *right) {
    const cm_user_change *a = left, *b = right;
    return a->group != b->group ? CM_COMPARE(a->group, b->group) : CM_COMPARE(a->user, b->user);
}

void cm_sums_write_users(cm_sums *sums, cm_db *db) {
    CM_VEC_SORT(&sums->users, by_group_and_user);
    for (size_t i = 0; i < sums->users.count; i++)
        sum_at(&sums->groups, sums->users.items[i].group, 0)->other +=
            change_listed_user(db, sums->users.items[i]);
    sums->users.count = 0;
}

static void write_release(cm_db *db, const cm_sum *sum) {
    cm_db_run(db,
              "INSERT INTO group_releases VALUES(?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET"
              " count = count + ?3, first_seen = min(ifnull(first_seen, ?4), ?4),"
              " last_seen = max(ifnull(last_seen, ?5), ?5), has_expired = has_expired OR ?6",
              CM_INT(sum->group), CM_INT(sum->within), CM_INT(sum->count), CM_INT(sum->first),
              CM_INT(sum->last), CM_INT(sum->has_expired));
}

static void write_arrival(cm_db *db, const cm_sum *sum) {
    if (sum->is_variant && sum->last_news)
        cm_db_run(db,
                  "INSERT INTO arrivals VALUES(?1, ?2, ?3) ON CONFLICT DO UPDATE SET time = "
                  "max(time, ?3)",
                  CM_INT(sum->group), CM_INT(sum->within), CM_INT(sum->last_news));
}

static void write_release_total(cm_db *db, const cm_sum *sum) {
    cm_db_run(
        db,
        "UPDATE releases SET count = count + ?2, first_seen = min(ifnull(first_seen, ?3), ?3),"
        " arrived_at = min(ifnull(arrived_at, ?4), ?4),"
        " position = iif((?4, ?3) < (arrived_at, first_seen), 0, position) WHERE id = ?1",
        CM_INT(sum->within), CM_INT(sum->count), CM_INT(sum->first), CM_INT(sum->arrived_at));
}

static void write_hour(cm_db *db, const cm_sum *sum) {
    cm_db_value group = CM_INT(sum->group), hour = CM_INT(sum->within);
    if (sum->count)
        cm_db_run(
            db, "INSERT INTO hours VALUES(?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3",
            group, hour, CM_INT(sum->count));
    if (sum->count < 0)
        cm_db_run(db, "DELETE FROM hours WHERE (grp, hour, count) = (?, ?, 0)", group, hour);
}

static void write_release_hour(cm_db *db, const cm_sum *sum) {
    if (sum->count && sum->within >= (cm_db_now() - CM_DAY) / CM_HOUR)
        cm_db_run(db,
                  "INSERT INTO release_hours VALUES(?1, ?2, ?3)"
                  " ON CONFLICT DO UPDATE SET count = count + ?3",
                  CM_INT(sum->within), CM_INT(sum->group), CM_INT(sum->count));
}

static void write_image(cm_db *db, const cm_sum *sum) {
    cm_db_run(db, "UPDATE images SET count = count + ?2, blamed = blamed + ?3 WHERE id = ?1",
              CM_INT(sum->within), CM_INT(sum->count), CM_INT(sum->other));
    cm_db_run(db, "DELETE FROM images WHERE id = ?1 AND count = 0", CM_INT(sum->within));
}

static void write_culprit(cm_db *db, const cm_sum *sum) {
    cm_db_value id = CM_INT(sum->within);
    cm_db_run(db,
              "UPDATE culprits SET count = count + ?2, has_expired = has_expired OR ?3,"
              " last_day = max(last_day, ?4) WHERE id = ?1",
              id, CM_INT(sum->count), CM_INT(sum->has_expired), CM_INT(sum->last / CM_DAY));
    if (sum->count > 0)
        return;
    int64_t place = cm_db_run(
        db, "DELETE FROM culprits WHERE id = ? AND count = 0 AND NOT has_expired RETURNING place",
        id);
    cm_upkeep_touch_function(db, place);
    if (!place)
        return;
    cm_db_run(db, "DELETE FROM meetings WHERE place = ?", CM_INT(place));
    // The ids of the last rows are given out again.
    cm_db_run(db, "UPDATE state SET last_culprit = min(last_culprit, (SELECT ifnull(max(id), 0) "
                  "FROM culprits))");
}

static void write_group(cm_db *db, const cm_sum *sum) {
    cm_db_value group = CM_INT(sum->group);
    cm_db_run(
        db,
        "UPDATE groups SET count = count + ?2, users = users + ?3,"
        " is_stale = type NOT IN ('variant', 'reason'),"
        " known_since = min(ifnull(known_since, ?4), ?4),"
        " first_seen = min(ifnull(first_seen, ?5), ?5), last_seen = max(ifnull(last_seen, ?6), ?6)"
        " WHERE id = ?1",
        group, CM_INT(sum->count), CM_INT(sum->other), CM_INT(sum->arrived_at), CM_INT(sum->first),
        CM_INT(sum->last));
    if (sum->last_gone)
        cm_db_run(
            db,
            "UPDATE groups SET (first_seen, last_seen) = (SELECT min(first_seen), max(last_seen)"
            " FROM group_releases WHERE grp = ?1) WHERE id = ?1 AND (count = 0 OR ?2 <= first_seen "
            "OR ?3 >= last_seen)",
            group, CM_INT(sum->first_gone), CM_INT(sum->last_gone));
    if (sum->is_variant && sum->first != INT64_MAX)
        cm_db_run(db,
                  "UPDATE projects SET known_since = ?2 WHERE name = (SELECT project FROM groups "
                  "WHERE id = ?1)"
                  " AND ifnull(known_since > ?2, 1)",
                  group, CM_INT(sum->arrived_at));
    if (sum->count <= 0 && cm_db_run(db, "SELECT count = 0 FROM groups WHERE id = ?", group)) {
        cm_db_run(db, "UPDATE alerts SET body = NULL WHERE grp = ?", group);
        cm_upkeep_delete_if_unused(db, sum->group);
    }
    if (!sum->is_variant)
        cm_upkeep_reason(db, sum->group, sum->last_gone);
}

// The other releases of their projects must then be put in order again.
static void delete_unused_releases(cm_db *db) {
#define UNUSED                                                                                     \
    " FROM releases WHERE count = 0 AND id NOT IN (SELECT release FROM group_releases UNION "      \
    "SELECT release FROM sessions)"
    cm_db_run(db, "UPDATE releases SET position = 0 WHERE project IN (SELECT project" UNUSED
                  " AND position <> 0)");
    cm_db_run(db, "DELETE" UNUSED);
#undef UNUSED
}

// Variants come first, because the other groups' times are taken from theirs.
static int in_key_order(const void *left, const void *right) {
    const cm_sum *a = left, *b = right;
    if (a->is_variant != b->is_variant)
        return b->is_variant - a->is_variant;
    return a->group != b->group ? CM_COMPARE(a->group, b->group) : CM_COMPARE(a->within, b->within);
}

static void write_table(cm_sum_table *table, cm_db *db, void (*write)(cm_db *, const cm_sum *)) {
    CM_VEC_SORT(&table->all, in_key_order);
    for (size_t i = 0; i < table->all.count; i++)
        write(db, &table->all.items[i]);
    table->all.count = 0;
    cm_intmap_clear(&table->places);
}

void cm_sums_write(cm_sums *sums, cm_db *db) {
    cm_sum_table *releases = &sums->releases;
    CM_VEC_SORT(&releases->all, in_key_order);
    bool has_fixes = cm_db_run(db, "SELECT 1 FROM triage WHERE status = 'fixed' LIMIT 1");
    for (size_t i = 0; i < releases->all.count; i++) {
        write_release(db, &releases->all.items[i]);
        if (has_fixes)
            write_arrival(db, &releases->all.items[i]);
    }
    if (sums->has_removed)
        cm_release_times_mend(db, releases->all.items, releases->all.count);
    releases->all.count = 0;
    cm_intmap_clear(&releases->places);
    write_table(&sums->release_totals, db, write_release_total);
    write_table(&sums->hours, db, write_hour);
    write_table(&sums->culprits, db, write_culprit);
    write_table(&sums->images, db, write_image);
    write_table(&sums->groups, db, write_group);
    write_table(&sums->release_hours, db, write_release_hour);
    if (sums->has_removed)
        delete_unused_releases(db);
    sums->has_removed = false;
}
