#include "groups/db/queries.h"

#include <inttypes.h>

#include "base/clock.h"

enum { SPARK_STEPS = 30, MOST_MEMBERS = 10, MOST_IMAGES = 100, MOST_RELEASES = 200 };

// In every query here, ?1 is the time now.
#define CURRENT "(SELECT id FROM releases WHERE current_until > ?1)"
#define IS_NEW "new_in IN " CURRENT
#define IS_BACK "back_in IN " CURRENT
#define IS_SPIKING "spiking_until > ?1"
#define BOOLEAN(test) "json(iif(" test ", 'true', 'false'))"
#define USERS " 'users', users, 'users_known', " BOOLEAN("users > 0") ","

#define IN_RELEASE                                                                                 \
    " FROM group_releases WHERE grp = groups.id AND count > 0"                                     \
    " AND release IN (SELECT id FROM releases WHERE name = ?3)"
#define COUNTED "iif(?3 = '', count, (SELECT count" IN_RELEASE "))"
#define MATCHES                                                                                    \
    " NOT is_failure AND (?2 = '' OR project = ?2) AND (?4 = '' OR family = ?4)"                   \
    " AND CASE ?6 WHEN 'new' THEN " IS_NEW " WHEN 'back' THEN " IS_BACK                            \
    " WHEN 'spiking' THEN " IS_SPIKING " ELSE 1 END"                                               \
    " AND (?5 = '' OR has_words(?5, signature, name, family, reason))"                             \
    " AND (?3 = '' OR EXISTS (SELECT 1" IN_RELEASE "))"
#define SORT_KEY                                                                                   \
    " CASE ?7 WHEN 'users' THEN users WHEN 'last_seen' THEN last_seen"                             \
    " WHEN 'first_seen' THEN first_seen ELSE " COUNTED " END"
#define MATCH_VALUES(filter)                                                                       \
    CM_INT(cm_db_now()), CM_TEXT((filter)->project), CM_TEXT((filter)->release),                   \
        CM_TEXT((filter)->family), CM_TEXT((filter)->words), CM_TEXT((filter)->mark)
#define PAGE_VALUES(filter)                                                                        \
    MATCH_VALUES(filter), CM_TEXT((filter)->sort), CM_INT((filter)->limit), CM_INT((filter)->offset)

#define add_json(db, out, ...) cm_db_collect(db, cm_db_query(db, __VA_ARGS__), out)

// The hours that a trend covers.
typedef struct {
    int64_t first, step, steps;
} window;

sqlite3_stmt *cm_query_ids(cm_db *db, const cm_filter *filter) {
    return cm_db_query(db,
                       "SELECT id, " COUNTED " FROM groups NOT INDEXED WHERE" MATCHES
                       " ORDER BY" SORT_KEY " DESC, name, project LIMIT ?8 OFFSET ?9",
                       PAGE_VALUES(filter));
}

void cm_query_summary(cm_db *db, int64_t id, cm_buf *out) {
    add_json(
        db, out,
        "SELECT json_object('project', project, 'signature_id', name, 'family_id', family,"
        " 'signature', json(signature), 'count', count," USERS
        " 'first_seen', rfc3339(first_seen), 'last_seen', rfc3339(last_seen),"
        " 'releases', (SELECT json_group_array(name) FROM (SELECT name FROM group_releases seen"
        "  CROSS JOIN releases ON releases.id = release WHERE grp = ?2 AND seen.count > 0"
        "  ORDER BY position, name)),"
        " 'reason', ifnull(reason, ''), 'rules', rules,"
        " 'new_in', (SELECT name FROM releases WHERE id = new_in AND current_until > ?1),"
        " 'back_in', (SELECT name FROM releases WHERE id = back_in AND current_until > ?1),"
        " 'spiking', " BOOLEAN(IS_SPIKING) ", 'regrouped', " BOOLEAN(
            "is_regrouped") ")"
                            " FROM groups WHERE id = ?2",
        CM_INT(cm_db_now()), CM_INT(id));
}

// Takes the closing brace off, so that members can follow.
static void reopen(cm_buf *out) { out->size -= cm_str_ends(cm_buf_str(out), "}"); }

static void separate(cm_buf *out) { cm_buf_add(out, cm_str_ends(cm_buf_str(out), "[") ? "" : ","); }

// It ends now, unless it would then miss even the latest crash.
static window window_of(int64_t hours, int64_t most_steps, int64_t latest) {
    int64_t step = (hours + most_steps - 1) / most_steps, steps = (hours + step - 1) / step;
    int64_t now = cm_db_now() / CM_HOUR, last = latest / CM_HOUR;
    return (window){(last && last <= now - hours ? last : now) + 1 - steps * step, step, steps};
}

static void add_window(const window *shown, cm_buf *out) {
    cm_buf_printf(out, ",\"trend_start\":\"%s\",\"trend_step_hours\":%" PRId64,
                  cm_clock_timestamp(shown->first * CM_HOUR).text, shown->step);
}

static void sum_trend(cm_db *db, int64_t id, const window *shown, int64_t *counts) {
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT hour, count FROM hours WHERE grp = ? AND hour >= ? AND hour < ?", CM_INT(id),
        CM_INT(shown->first), CM_INT(shown->first + shown->steps * shown->step));
    while (cm_db_next(db, rows))
        counts[(cm_db_int(rows, 0) - shown->first) / shown->step] += cm_db_int(rows, 1);
}

static void add_counts(const int64_t *counts, const window *shown, cm_buf *out) {
    cm_buf_add(out, ",\"trend\":[");
    for (int64_t i = 0; i < shown->steps; i++) {
        cm_buf_add(out, i ? "," : "");
        cm_buf_add_decimal(out, (uint64_t)counts[i]);
    }
    cm_buf_add_char(out, ']');
}

static void add_trend(cm_db *db, int64_t id, const window *shown, cm_buf *out) {
    int64_t *counts = cm_alloc((size_t)shown->steps, sizeof *counts);
    sum_trend(db, id, shown, counts);
    add_counts(counts, shown, out);
    free(counts);
}

static void add_listed(cm_db *db, const cm_filter *filter, sqlite3_stmt *row, const window *shown,
                       cm_buf *out) {
    separate(out);
    cm_query_summary(db, cm_db_int(row, 0), out);
    reopen(out);
    if (filter->release.size)
        cm_buf_printf(out, ",\"count_in_release\":%" PRId64, cm_db_int(row, 1));
    add_trend(db, cm_db_int(row, 0), shown, out);
    cm_buf_add_char(out, '}');
}

// A family is summed over those of its groups that match.
static void add_family(cm_db *db, const cm_filter *filter, const window *shown, cm_buf *out) {
    int64_t counts[SPARK_STEPS] = {0}, members = 0, count = 0, users = 0, last_seen = 0;
    separate(out);
    add_json(db, out, "SELECT json_object('project', ?, 'family_id', ?)", CM_TEXT(filter->project),
             CM_TEXT(filter->family));
    reopen(out);
    cm_buf_add(out, ",\"groups\":[");
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT id, " COUNTED
                    ", users, last_seen FROM groups WHERE project = ?2 AND family = ?4 AND" MATCHES
                    " ORDER BY" SORT_KEY " DESC, name",
                    MATCH_VALUES(filter), CM_TEXT(filter->sort));
    while (cm_db_next(db, rows)) {
        if (members++ < MOST_MEMBERS)
            add_listed(db, filter, rows, shown, out);
        sum_trend(db, cm_db_int(rows, 0), shown, counts);
        count += cm_db_int(rows, 1);
        users = CM_MAX(users, cm_db_int(rows, 2));
        last_seen = CM_MAX(last_seen, cm_db_int(rows, 3));
    }
    cm_buf_printf(out,
                  "],\"group_count\":%" PRId64 ",\"count\":%" PRId64 ",\"users_at_least\":%" PRId64
                  ",\"users_known\":%s,\"last_seen\":\"%s\"",
                  members, count, users, users ? "true" : "false",
                  cm_clock_timestamp(last_seen).text);
    add_counts(counts, shown, out);
    cm_buf_add_char(out, '}');
}

// Each list is asked for one more than it shows. Returns whether there was one.
static bool add_families(cm_db *db, const cm_filter *filter, const window *shown, cm_buf *out) {
    cm_filter page = *filter;
    page.limit++;
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT project, family FROM groups WHERE" MATCHES " GROUP BY project, family ORDER BY"
        " CASE ?7 WHEN 'users' THEN max(users) WHEN 'last_seen' THEN max(last_seen)"
        " WHEN 'first_seen' THEN min(first_seen) ELSE sum(" COUNTED ") END DESC, family, project"
        " LIMIT ?8 OFFSET ?9",
        PAGE_VALUES(&page));
    int64_t found = 0;
    while (cm_db_next(db, rows) && found++ < filter->limit) {
        cm_filter family = *filter;
        family.project = cm_db_bytes(rows, 0);
        family.family = cm_db_bytes(rows, 1);
        add_family(db, &family, shown, out);
    }
    return found > filter->limit;
}

static bool add_groups(cm_db *db, const cm_filter *filter, const window *shown, cm_buf *out) {
    cm_filter page = *filter;
    page.limit++;
    int64_t found = 0;
    for (sqlite3_stmt *rows = cm_query_ids(db, &page);
         cm_db_next(db, rows) && found++ < filter->limit;)
        add_listed(db, filter, rows, shown, out);
    return found > filter->limit;
}

// Opens the object with what is true of the whole project.
static window add_overview(cm_db *db, const cm_filter *filter, cm_buf *out) {
    int64_t latest = 0;
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT json_object('totals', json_object("
        " 'crashes', ifnull(sum(count) FILTER (WHERE NOT is_failure), 0),"
        " 'failures', ifnull(sum(count) FILTER (WHERE is_failure), 0),"
        " 'groups', count(*) FILTER (WHERE NOT is_failure),"
        " 'new', count(*) FILTER (WHERE new_in AND " IS_NEW "),"
        " 'back', count(*) FILTER (WHERE back_in AND " IS_BACK "),"
        " 'spiking', count(*) FILTER (WHERE " IS_SPIKING ")),"
        " 'projects', (WITH RECURSIVE known(name) AS (SELECT '' UNION ALL"
        "  SELECT (SELECT min(project) FROM groups WHERE project > known.name) FROM known"
        "  WHERE name IS NOT NULL) SELECT json_group_array(name) FROM known WHERE name <> ''),"
        " 'releases', (SELECT json_group_array(name) FROM (SELECT name FROM releases"
        "  WHERE count > 0 AND (?2 = '' OR project = ?2) GROUP BY name"
        "  ORDER BY min(project), max(position) DESC LIMIT ?3))),"
        " max(last_seen) FILTER (WHERE last_seen <= ?1)"
        " FROM groups WHERE ?2 = '' OR project = ?2",
        CM_INT(cm_db_now()), CM_TEXT(filter->project), CM_INT(MOST_RELEASES));
    while (cm_db_next(db, rows)) {
        cm_buf_add_str(out, cm_db_bytes(rows, 0));
        latest = cm_db_int(rows, 1);
    }
    reopen(out);
    window shown = window_of(filter->trend_hours, SPARK_STEPS, latest);
    add_window(&shown, out);
    return shown;
}

bool cm_query_groups(cm_db *db, const cm_filter *filter, cm_buf *out) {
    window shown = add_overview(db, filter, out);
    cm_buf_add(out, filter->folds ? ",\"families\":[" : ",\"groups\":[");
    bool has_more = (filter->folds ? add_families : add_groups)(db, filter, &shown, out);
    cm_buf_add(out, has_more ? "],\"more\":true}" : "],\"more\":false}");
    return true;
}

static void add_samples(cm_db *db, int64_t id, cm_buf *out) {
    cm_buf_add(out, ",\"samples\":");
    add_json(db, out,
             "SELECT json_group_array(json_set(result, '$.time', rfc3339(time)))"
             " FROM (SELECT result, time FROM samples WHERE grp = ? ORDER BY time DESC)",
             CM_INT(id));
}

bool cm_query_group(cm_db *db, const cm_filter *filter, cm_buf *out) {
    enum { MOST_STEPS = 720 };
    int64_t id = cm_db_run(
        db,
        "SELECT id FROM groups WHERE name = ?1 AND NOT is_failure AND (?2 = '' OR project = ?2)"
        " ORDER BY project = ?2 DESC, count DESC LIMIT 1",
        CM_TEXT(filter->id), CM_TEXT(filter->project));
    if (!id)
        return false;
    cm_query_summary(db, id, out);
    reopen(out);
    window shown =
        window_of(filter->trend_hours, MOST_STEPS,
                  cm_db_run(db, "SELECT last_seen FROM groups WHERE id = ?", CM_INT(id)));
    add_window(&shown, out);
    add_trend(db, id, &shown, out);
    cm_buf_add(out, ",\"by_release\":");
    add_json(
        db, out,
        "SELECT json_group_array(json_object('release', name, 'count', count,"
        " 'first_seen', rfc3339(first_seen), 'last_seen', rfc3339(last_seen)))"
        " FROM (SELECT name, seen.* FROM group_releases seen LEFT JOIN releases ON id = release"
        " WHERE grp = ? AND seen.count > 0 ORDER BY position DESC LIMIT ?)",
        CM_INT(id), CM_INT(MOST_RELEASES));
    add_samples(db, id, out);
    cm_buf_add_char(out, '}');
    return true;
}

bool cm_query_failures(cm_db *db, const cm_filter *filter, cm_buf *out) {
    window shown = add_overview(db, filter, out);
    cm_buf_add(out, ",\"reasons\":[");
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT id, json_object('project', project, 'reason', name, 'count', count," USERS
        " 'first_seen', rfc3339(first_seen), 'last_seen', rfc3339(last_seen))"
        " FROM groups WHERE is_failure AND (?1 = '' OR project = ?1) ORDER BY count DESC, name "
        "LIMIT ?2",
        CM_TEXT(filter->project), CM_INT(filter->limit));
    while (cm_db_next(db, rows)) {
        separate(out);
        cm_buf_add_str(out, cm_db_bytes(rows, 1));
        reopen(out);
        add_trend(db, cm_db_int(rows, 0), &shown, out);
        add_samples(db, cm_db_int(rows, 0), out);
        cm_buf_add_char(out, '}');
    }
    cm_buf_add(out, "],\"images\":");
    add_json(db, out,
             "SELECT json_group_array(json_object('project', project, 'name', name, 'id', build,"
             " 'symbols', symbols, 'blocks', blamed, 'count', count))"
             " FROM (SELECT * FROM images WHERE ?1 = '' OR project = ?1"
             " ORDER BY blamed DESC, count DESC, name LIMIT ?2)",
             CM_TEXT(filter->project), CM_INT(MOST_IMAGES));
    cm_buf_add_char(out, '}');
    return true;
}
