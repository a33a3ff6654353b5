#include "groups/ingest/sums.h"

#include "base/cursor.h"
#include "groups/db/schema.h"
#include "groups/db/upkeep.h"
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
    cm_intmap_deinit(&sums->hour_places);
    free(sums->hours.items);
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
    int64_t hour = crash->time / CM_HOUR;
    uint64_t index = (uint64_t)(release - sums->releases.all.items);
    uint32_t *place = cm_intmap_at(&sums->hour_places, index << 32 | (uint64_t)hour);
    if (!*place) {
        CM_VEC_PUSH(&sums->hours, (cm_hour_sum){group, hour, crash->release, 0});
        *place = (uint32_t)sums->hours.count;
    }
    sums->hours.items[*place - 1].count += by;
    return release;
}

// Returns the sum for the crash's culprit.
static cm_sum *change_others(cm_sums *sums, const cm_crash_row *crash, int by) {
    if (crash->release && crash->rank != CM_RANK_FAILURE)
        sum_at(&sums->release_hours, crash->release, crash->time / CM_HOUR)->count += by;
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

void cm_sums_add(cm_sums *sums, cm_db *db, const cm_crash_row *crash, int64_t arrived_at) {
    int64_t known_since = crash->time < arrived_at - LONGEST_DELAY ? arrived_at : crash->time;
    crash_groups groups = groups_of(sums, db, crash);
    for (size_t i = 0; i < groups.count; i++) {
        cm_sum *sum = change_group(sums, groups.ids[i], crash, 1);
        sum->first = CM_MIN(sum->first, crash->time);
        sum->last = CM_MAX(sum->last, crash->time);
        sum->arrived_at = CM_MIN(sum->arrived_at, arrived_at);
        cm_sum *group = sum_at(&sums->groups, groups.ids[i], 0);
        group->count++;
        group->first = CM_MIN(group->first, known_since);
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
        group->last_gone = crash->time;
    }
    change_others(sums, crash, -1)->has_expired |= expired;
    sums->has_removed = true;
}

// Returns whether the user thereby came to the group, or left it.
static bool change_listed_user(cm_db *db, int64_t group, int64_t user, int by) {
    if (by > 0)
        cm_db_run(db, "INSERT OR IGNORE INTO group_users VALUES(?, ?, 1)", CM_INT(group),
                  CM_INT(user));
    else
        cm_db_run(db, "DELETE FROM group_users WHERE grp = ? AND user = ? AND variants = 1",
                  CM_INT(group), CM_INT(user));
    if (cm_db_changes(db))
        return true;
    cm_db_run(db, "UPDATE group_users SET variants = variants + ? WHERE grp = ? AND user = ?",
              CM_INT(by), CM_INT(group), CM_INT(user));
    return false;
}

static bool lists_users(const cm_sums *sums, cm_db *db, cm_sum *group) {
    if (group->asked_at != sums->variants_made + 1) {
        group->asked_at = sums->variants_made + 1;
        group->lists_users =
            cm_db_run(db, "SELECT lists_users FROM groups WHERE id = ?", CM_INT(group->group));
    }
    return group->lists_users;
}

void cm_sums_change_user(cm_sums *sums, cm_db *db, const cm_crash_row *crash, int by) {
    crash_groups groups = groups_of(sums, db, crash);
    for (size_t i = 0; i < groups.count; i++) {
        cm_sum *group = sum_at(&sums->groups, groups.ids[i], 0);
        if (!i || !lists_users(sums, db, group) ||
            change_listed_user(db, group->group, crash->user, by))
            group->other += by;
    }
}

static void write_release(cm_db *db, const cm_sum *sum) {
    cm_db_value group = CM_INT(sum->group), release = CM_INT(sum->within);
    cm_db_run(db,
              "INSERT INTO group_releases VALUES(?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET"
              " count = count + ?3, first_seen = min(ifnull(first_seen, ?4), ?4),"
              " last_seen = max(ifnull(last_seen, ?5), ?5), has_expired = has_expired OR ?6",
              group, release, CM_INT(sum->count), CM_INT(sum->first), CM_INT(sum->last),
              CM_INT(sum->has_expired));
    if (sum->is_variant)
        cm_db_run(
            db,
            "UPDATE releases SET count = count + ?3, first_seen = min(ifnull(first_seen, ?4), ?4),"
            " arrived_at = min(ifnull(arrived_at, ?5), ?5),"
            " position = iif((?5, ?4) < (arrived_at, first_seen), 0, position) WHERE id = ?2"
            " AND (SELECT type FROM variants v CROSS JOIN groups ON groups.id = v.signature"
            " WHERE v.id = ?1) = 'signature'",
            group, release, CM_INT(sum->count), CM_INT(sum->first), CM_INT(sum->arrived_at));
    if (!sum->last_gone)
        return;
#define SET_TIMES(query)                                                                           \
    cm_db_run(db,                                                                                  \
              "UPDATE group_releases SET (first_seen, last_seen) = (" query " AND release = ?2)"   \
              " WHERE grp = ?1 AND release = ?2 AND (?3 <= first_seen OR ?4 >= last_seen)",        \
              group, release, CM_INT(sum->first_gone), CM_INT(sum->last_gone))
    if (sum->is_variant)
        SET_TIMES("SELECT min(time), max(time) FROM members WHERE variant = ?1");
    else
        SET_TIMES("SELECT min(first_seen), max(last_seen) FROM group_releases"
                  " WHERE grp IN" CM_VARIANTS_OF("?1"));
#undef SET_TIMES
    cm_db_run(db,
              "DELETE FROM group_releases"
              " WHERE grp = ?1 AND release = ?2 AND count = 0 AND NOT has_expired",
              group, release);
}

static void write_hour(cm_db *db, const cm_hour_sum *sum) {
    cm_db_value group = CM_INT(sum->group), hour = CM_INT(sum->hour),
                release = CM_INT(sum->release);
    if (sum->count)
        cm_db_run(
            db,
            "INSERT INTO hours VALUES(?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET count = count + ?4",
            group, hour, release, CM_INT(sum->count));
    if (sum->count < 0)
        cm_db_run(db, "DELETE FROM hours WHERE (grp, hour, release, count) = (?, ?, ?, 0)", group,
                  hour, release);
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
}

static void write_group(cm_db *db, const cm_sum *sum) {
    cm_db_value group = CM_INT(sum->group);
    cm_db_run(db,
              "UPDATE groups SET count = count + ?2, users = users + ?3,"
              " is_stale = type NOT IN ('variant', 'reason'),"
              " known_since = min(ifnull(known_since, ?4), ?4), (first_seen, last_seen) ="
              " (SELECT min(first_seen), max(last_seen) FROM group_releases WHERE grp = ?1)"
              " WHERE id = ?1",
              group, CM_INT(sum->count), CM_INT(sum->other), CM_INT(sum->first));
    if (sum->count <= 0 && cm_db_run(db, "SELECT count = 0 FROM groups WHERE id = ?", group)) {
        cm_db_run(db, "UPDATE alerts SET body = NULL WHERE grp = ?", group);
        cm_upkeep_delete_if_unused(db, sum->group);
    }
    if (!sum->is_variant)
        cm_upkeep_reason(db, sum->group, sum->last_gone);
}

// The other releases of their projects must then be put in order again.
static void delete_unused_releases(cm_db *db) {
#define UNUSED " FROM releases WHERE count = 0 AND id NOT IN (SELECT release FROM group_releases)"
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

static int by_group_and_hour(const void *left, const void *right) {
    const cm_hour_sum *a = left, *b = right;
    return a->group != b->group ? CM_COMPARE(a->group, b->group) : CM_COMPARE(a->hour, b->hour);
}

static void write_hours(cm_sums *sums, cm_db *db) {
    CM_VEC_SORT(&sums->hours, by_group_and_hour);
    for (size_t i = 0; i < sums->hours.count; i++)
        write_hour(db, &sums->hours.items[i]);
    sums->hours.count = 0;
    cm_intmap_clear(&sums->hour_places);
}

static void write_table(cm_sum_table *table, cm_db *db, void (*write)(cm_db *, const cm_sum *)) {
    CM_VEC_SORT(&table->all, in_key_order);
    for (size_t i = 0; i < table->all.count; i++)
        write(db, &table->all.items[i]);
    table->all.count = 0;
    cm_intmap_clear(&table->places);
}

void cm_sums_write(cm_sums *sums, cm_db *db) {
    write_table(&sums->releases, db, write_release);
    write_hours(sums, db);
    write_table(&sums->culprits, db, write_culprit);
    write_table(&sums->images, db, write_image);
    write_table(&sums->groups, db, write_group);
    write_table(&sums->release_hours, db, write_release_hour);
    if (sums->has_removed)
        delete_unused_releases(db);
    sums->has_removed = false;
}
