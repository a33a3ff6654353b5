#include "groups/ingest/sums.h"

#include "base/cursor.h"
#include "groups/db/sample.h"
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
    sum_table_deinit(&sums->hours);
    sum_table_deinit(&sums->images);
    sum_table_deinit(&sums->release_hours);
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

// Returns the sum for the crash's group and release.
static cm_sum *change(cm_sums *sums, const cm_crash_row *crash, int64_t by, bool with_user) {
    cm_sum *group = sum_at(&sums->groups, crash->group, 0);
    group->count += by;
    group->other += with_user ? by : 0;
    sum_at(&sums->hours, crash->group, crash->time / CM_HOUR)->count += by;
    if (crash->release && crash->rank != CM_RANK_FAILURE)
        sum_at(&sums->release_hours, crash->release, crash->time / CM_HOUR)->count += by;
    for (cm_cursor images = cm_cursor_over(crash->images); images.rest.size;) {
        uint64_t code = cm_cursor_varint(&images);
        cm_sum *image = sum_at(&sums->images, 0, (int64_t)(code / 2));
        image->count += by;
        image->other += code % 2 ? by : 0;
    }
    cm_sum *release = sum_at(&sums->releases, crash->group, crash->release);
    release->count += by;
    return release;
}

void cm_sums_add(cm_sums *sums, const cm_crash_row *crash, int64_t arrived_at) {
    cm_sum *sum = change(sums, crash, 1, false);
    sum->first = CM_MIN(sum->first, crash->time);
    sum->last = CM_MAX(sum->last, crash->time);
    sum->arrived_at = CM_MIN(sum->arrived_at, arrived_at);
    cm_sum *group = sum_at(&sums->groups, crash->group, 0);
    group->first =
        CM_MIN(group->first, crash->time < arrived_at - LONGEST_DELAY ? arrived_at : crash->time);
}

void cm_sums_add_user(cm_sums *sums, int64_t group) { sum_at(&sums->groups, group, 0)->other++; }

void cm_sums_remove(cm_sums *sums, const cm_crash_row *crash, bool was_last_of_user, bool expired) {
    cm_sum *sum = change(sums, crash, -1, was_last_of_user);
    sum->first_gone = CM_MIN(sum->first_gone, crash->time);
    sum->last_gone = CM_MAX(sum->last_gone, crash->time);
    sum->has_expired |= expired;
    sum_at(&sums->groups, crash->group, 0)->last_gone = crash->time;
    sums->has_removed = true;
}

static void write_release(cm_db *db, const cm_sum *sum) {
    cm_db_value group = CM_INT(sum->group), release = CM_INT(sum->within);
    cm_db_run(db,
              "INSERT INTO group_releases VALUES(?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET"
              " count = count + ?3, first_seen = min(ifnull(first_seen, ?4), ?4),"
              " last_seen = max(ifnull(last_seen, ?5), ?5), has_expired = has_expired OR ?6",
              group, release, CM_INT(sum->count), CM_INT(sum->first), CM_INT(sum->last),
              CM_INT(sum->has_expired));
    cm_db_run(
        db,
        "UPDATE releases SET count = count + ?3, first_seen = min(ifnull(first_seen, ?4), ?4),"
        " arrived_at = min(ifnull(arrived_at, ?5), ?5),"
        " position = iif((?5, ?4) < (arrived_at, first_seen), 0, position)"
        " WHERE id = ?2 AND NOT (SELECT is_failure FROM groups WHERE id = ?1)",
        group, release, CM_INT(sum->count), CM_INT(sum->first), CM_INT(sum->arrived_at));
    if (!sum->last_gone)
        return;
    cm_db_run(db,
              "UPDATE group_releases SET (first_seen, last_seen) ="
              " (SELECT min(time), max(time) FROM members WHERE grp = ?1 AND release = ?2)"
              " WHERE grp = ?1 AND release = ?2 AND (?3 <= first_seen OR ?4 >= last_seen)",
              group, release, CM_INT(sum->first_gone), CM_INT(sum->last_gone));
    cm_db_run(db,
              "DELETE FROM group_releases"
              " WHERE grp = ?1 AND release = ?2 AND count = 0 AND NOT has_expired",
              group, release);
}

static void write_hour(cm_db *db, const cm_sum *sum) {
    cm_db_value group = CM_INT(sum->group), hour = CM_INT(sum->within);
    if (sum->count)
        cm_db_run(
            db, "INSERT INTO hours VALUES(?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3",
            group, hour, CM_INT(sum->count));
    if (sum->count < 0)
        cm_db_run(db, "DELETE FROM hours WHERE grp = ?1 AND hour = ?2 AND count = 0", group, hour);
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

static void delete_group(cm_db *db, cm_db_value group) {
    cm_db_run(db,
              "INSERT INTO expired_groups SELECT name, project, id, is_regrouped, known_since"
              " FROM groups WHERE id = ?1 AND NOT is_failure"
              " AND EXISTS (SELECT 1 FROM group_releases WHERE grp = ?1 AND has_expired)",
              group);
    if (cm_db_changes(db)) {
        cm_db_run(db, "UPDATE alerts SET body = NULL WHERE grp = ?1", group);
    } else {
        cm_db_run(db, "DELETE FROM group_releases WHERE grp = ?1", group);
        cm_db_run(db, "DELETE FROM alerts WHERE grp = ?1", group);
    }
    cm_db_run(db, "DELETE FROM groups WHERE id = ?1", group);
}

// A reason is free text, which must not outlast its crash. The oldest sample gives the next one.
static void replace_reason(cm_db *db, int64_t group) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_samples samples = cm_query_samples(db, group, &arena);
    cm_db_run(db, "UPDATE groups SET reason = NULL, reason_from = NULL WHERE id = ?",
              CM_INT(group));
    if (samples.count)
        cm_db_run(
            db,
            "UPDATE groups SET reason = nullif(substr(?, 1, 80), ''), reason_from = ? WHERE id = ?",
            CM_TEXT(CM_VEC_LAST(&samples).result.crash->reason),
            CM_INT(CM_VEC_LAST(&samples).crash), CM_INT(group));
}

static void write_group(cm_db *db, const cm_sum *sum) {
    cm_db_value group = CM_INT(sum->group);
    cm_db_run(db,
              "UPDATE groups SET count = count + ?2, users = users + ?3, is_stale = NOT is_failure,"
              " known_since = min(ifnull(known_since, ?4), ?4), (first_seen, last_seen) ="
              " (SELECT min(first_seen), max(last_seen) FROM group_releases WHERE grp = ?1)"
              " WHERE id = ?1",
              group, CM_INT(sum->count), CM_INT(sum->other), CM_INT(sum->first));
    if (sum->count <= 0 && cm_db_run(db, "SELECT count = 0 FROM groups WHERE id = ?1", group))
        delete_group(db, group);
    if (cm_db_run(db,
                  "SELECT reason_from IS NULL OR (?2 AND NOT EXISTS (SELECT 1 FROM crashes"
                  " WHERE key = reason_from AND grp = ?1)) FROM groups WHERE id = ?1",
                  group, CM_INT(sum->last_gone)))
        replace_reason(db, sum->group);
}

// The other releases of their projects must then be put in order again.
static void delete_unused_releases(cm_db *db) {
#define UNUSED " FROM releases WHERE count = 0 AND id NOT IN (SELECT release FROM group_releases)"
    cm_db_run(db, "UPDATE releases SET position = 0 WHERE project IN (SELECT project" UNUSED
                  " AND position <> 0)");
    cm_db_run(db, "DELETE" UNUSED);
#undef UNUSED
}

static int in_key_order(const void *left, const void *right) {
    const cm_sum *a = left, *b = right;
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
    write_table(&sums->releases, db, write_release);
    write_table(&sums->hours, db, write_hour);
    write_table(&sums->images, db, write_image);
    write_table(&sums->groups, db, write_group);
    write_table(&sums->release_hours, db, write_release_hour);
    if (sums->has_removed)
        delete_unused_releases(db);
    sums->has_removed = false;
}
