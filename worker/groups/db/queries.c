#include "groups/db/queries.h"

enum {
    LIST_STEPS = 30,
    DETAIL_STEPS = 720,
    MOST_MEMBERS = 10,
    MOST_IMAGES = 100,
    MOST_RELEASES = 200
};

// In these parts of queries, ?1 is the time now.
#define CURRENT "(SELECT id FROM releases WHERE current_until > ?1)"
#define IS_NEW "new_in IN " CURRENT
#define IS_BACK "back_in IN " CURRENT
#define IS_SPIKING "spiking_until > ?1"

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

static cm_names names_in(cm_db *db, sqlite3_stmt *rows, cm_arena *arena) {
    cm_names names = {0};
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &names, cm_db_text(rows, 0, arena));
    return names;
}

cm_group cm_query_group(cm_db *db, int64_t id, cm_arena *arena) {
    cm_group group = {0};
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT name, project, family, reason, rules,"
        " (SELECT name FROM releases WHERE id = new_in AND current_until > ?1),"
        " (SELECT name FROM releases WHERE id = back_in AND current_until > ?1), " IS_SPIKING ","
        " is_regrouped, signature, count, users, first_seen, last_seen FROM groups WHERE id = ?2",
        CM_INT(cm_db_now()), CM_INT(id));
    while (cm_db_next(db, rows))
        group = (cm_group){.id = id,
                           .name = cm_db_text(rows, 0, arena),
                           .project = cm_db_text(rows, 1, arena),
                           .family = cm_db_text(rows, 2, arena),
                           .reason = cm_db_text(rows, 3, arena),
                           .rules = cm_db_text(rows, 4, arena),
                           .new_in = cm_db_text(rows, 5, arena),
                           .back_in = cm_db_text(rows, 6, arena),
                           .is_spiking = cm_db_int(rows, 7),
                           .is_regrouped = cm_db_int(rows, 8),
                           .signature = cm_signature_names(cm_db_bytes(rows, 9), arena),
                           .figures = {cm_db_int(rows, 10), cm_db_int(rows, 11),
                                       cm_db_int(rows, 12), .last_seen = cm_db_int(rows, 13)}};
    rows = cm_db_query(db,
                       "SELECT name FROM group_releases seen CROSS JOIN releases ON id = release"
                       " WHERE grp = ? AND seen.count > 0 ORDER BY position, name",
                       CM_INT(id));
    group.releases = names_in(db, rows, arena);
    return group;
}

// Adds the group that a row names by its id and its count in the release.
static void add_listed(cm_db *db, sqlite3_stmt *row, cm_groups *groups, cm_arena *arena) {
    CM_ROWS_PUSH(arena, groups, cm_query_group(db, cm_db_int(row, 0), arena));
    CM_VEC_LAST(groups).count_in_release = cm_db_int(row, 1);
}

cm_groups cm_query_groups(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    cm_groups groups = {0};
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT id, " COUNTED " FROM groups NOT INDEXED WHERE" MATCHES
                                     " ORDER BY" SORT_KEY " DESC, name, project LIMIT ?8 OFFSET ?9",
                                     PAGE_VALUES(filter));
    while (cm_db_next(db, rows))
        add_listed(db, rows, &groups, arena);
    return groups;
}

// It ends now, unless it would then miss even the latest crash.
static cm_trend span_of(int64_t hours, int64_t most_steps, int64_t latest) {
    int64_t step = (hours + most_steps - 1) / most_steps, steps = (hours + step - 1) / step;
    int64_t now = cm_db_now() / CM_HOUR, last = latest / CM_HOUR;
    int64_t end = (last && last <= now - hours ? last : now) + 1;
    return (cm_trend){(end - steps * step) * CM_HOUR, step, steps, NULL};
}

// Adds a group's crashes to a trend, which may have no counts yet.
static cm_trend with_crashes_of(cm_db *db, int64_t group, cm_trend trend, cm_arena *arena) {
    int64_t first = trend.start / CM_HOUR;
    if (!trend.counts)
        trend.counts = CM_ARENA_NEW(arena, int64_t, (size_t)trend.steps);
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT hour, count FROM hours WHERE grp = ? AND hour >= ? AND hour < ?",
                    CM_INT(group), CM_INT(first), CM_INT(first + trend.steps * trend.step_hours));
    while (cm_db_next(db, rows))
        trend.counts[(cm_db_int(rows, 0) - first) / trend.step_hours] += cm_db_int(rows, 1);
    return trend;
}

static void add_trends(cm_db *db, cm_groups *groups, cm_trend span, cm_arena *arena) {
    for (size_t i = 0; i < groups->count; i++)
        groups->items[i].figures.trend = with_crashes_of(db, groups->items[i].id, span, arena);
}

// `filter` names the family and its project.
static cm_family family_of(cm_db *db, const cm_filter *filter, cm_trend span, cm_arena *arena) {
    cm_family family = {filter->project, filter->family, .figures.trend = span};
    cm_figures *sum = &family.figures;
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT id, " COUNTED ", users, last_seen FROM groups WHERE project = ?2"
                    " AND family = ?4 AND" MATCHES " ORDER BY" SORT_KEY " DESC, name",
                    MATCH_VALUES(filter), CM_TEXT(filter->sort));
    while (cm_db_next(db, rows)) {
        if (family.group_count++ < MOST_MEMBERS)
            add_listed(db, rows, &family.groups, arena);
        sum->trend = with_crashes_of(db, cm_db_int(rows, 0), sum->trend, arena);
        sum->count += cm_db_int(rows, 1);
        sum->users = CM_MAX(sum->users, cm_db_int(rows, 2));
        sum->last_seen = CM_MAX(sum->last_seen, cm_db_int(rows, 3));
    }
    add_trends(db, &family.groups, span, arena);
    return family;
}

static void add_families(cm_db *db, const cm_filter *filter, cm_group_list *list, cm_arena *arena) {
    cm_filter one = *filter;
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT project, family FROM groups WHERE" MATCHES " GROUP BY project, family ORDER BY"
        " CASE ?7 WHEN 'users' THEN max(users) WHEN 'last_seen' THEN max(last_seen)"
        " WHEN 'first_seen' THEN min(first_seen) ELSE sum(" COUNTED ") END DESC, family, project"
        " LIMIT ?8 OFFSET ?9",
        PAGE_VALUES(filter));
    while (cm_db_next(db, rows)) {
        one.project = cm_db_text(rows, 0, arena);
        one.family = cm_db_text(rows, 1, arena);
        CM_ROWS_PUSH(arena, &list->families, family_of(db, &one, list->overview.span, arena));
    }
}

static cm_overview overview_of(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    cm_overview overview = {0};
    int64_t latest = 0;
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT sum(count) FILTER (WHERE NOT is_failure), sum(count) FILTER (WHERE is_failure),"
        " count(*) FILTER (WHERE NOT is_failure), count(*) FILTER (WHERE new_in AND " IS_NEW "),"
        " count(*) FILTER (WHERE back_in AND " IS_BACK "), count(*) FILTER (WHERE " IS_SPIKING "),"
        " max(last_seen) FILTER (WHERE last_seen <= ?1) FROM groups WHERE ?2 = '' OR project = ?2",
        CM_INT(cm_db_now()), CM_TEXT(filter->project));
    while (cm_db_next(db, rows)) {
        overview = (cm_overview){cm_db_int(rows, 0), cm_db_int(rows, 1),
                                 cm_db_int(rows, 2), cm_db_int(rows, 3),
                                 cm_db_int(rows, 4), .spiking_groups = cm_db_int(rows, 5)};
        latest = cm_db_int(rows, 6);
    }
    overview.span = span_of(filter->trend_hours, LIST_STEPS, latest);
    rows = cm_db_query(db, "SELECT DISTINCT project FROM groups WHERE project > '' ORDER BY 1");
    overview.projects = names_in(db, rows, arena);
    rows = cm_db_query(db,
                       "SELECT name FROM releases WHERE count > 0 AND (?1 = '' OR project = ?1)"
                       " GROUP BY name ORDER BY min(project), max(position) DESC LIMIT ?2",
                       CM_TEXT(filter->project), CM_INT(MOST_RELEASES));
    overview.releases = names_in(db, rows, arena);
    return overview;
}

cm_group_list cm_query_group_list(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    cm_group_list list = {.overview = overview_of(db, filter, arena)};
    cm_filter longer = *filter; // One row too many shows that others follow.
    longer.limit++;
    if (filter->folds)
        add_families(db, &longer, &list, arena);
    else
        list.groups = cm_query_groups(db, &longer, arena);
    size_t *count = filter->folds ? &list.families.count : &list.groups.count;
    list.has_more = *count > (size_t)filter->limit;
    *count -= list.has_more;
    add_trends(db, &list.groups, list.overview.span, arena);
    return list;
}

cm_group_details cm_query_group_details(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    int64_t id = cm_db_run(
        db,
        "SELECT id FROM groups WHERE name = ?1 AND NOT is_failure AND (?2 = '' OR project = ?2)"
        " ORDER BY project = ?2 DESC, count DESC LIMIT 1",
        CM_TEXT(filter->id), CM_TEXT(filter->project));
    cm_group_details details = {.group = cm_query_group(db, id, arena)};
    cm_trend span = span_of(filter->trend_hours, DETAIL_STEPS, details.group.figures.last_seen);
    details.group.figures.trend = with_crashes_of(db, id, span, arena);
    details.group.samples = cm_query_samples(db, id, arena);
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT name, seen.count, seen.first_seen, last_seen FROM group_releases seen LEFT JOIN"
        " releases ON id = release WHERE grp = ? AND seen.count > 0 ORDER BY position DESC LIMIT ?",
        CM_INT(id), CM_INT(MOST_RELEASES));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &details.releases,
                     (cm_group_release){cm_db_text(rows, 0, arena), cm_db_int(rows, 1),
                                        cm_db_int(rows, 2), cm_db_int(rows, 3)});
    return details;
}

cm_failure_list cm_query_failure_list(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    cm_failure_list list = {.overview = overview_of(db, filter, arena)};
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT id, count FROM groups WHERE is_failure AND (?1 = '' OR project = ?1)"
                    " ORDER BY count DESC, name LIMIT ?2",
                    CM_TEXT(filter->project), CM_INT(filter->limit));
    while (cm_db_next(db, rows)) {
        add_listed(db, rows, &list.reasons, arena);
        CM_VEC_LAST(&list.reasons).samples = cm_query_samples(db, cm_db_int(rows, 0), arena);
    }
    add_trends(db, &list.reasons, list.overview.span, arena);
    rows = cm_db_query(db,
                       "SELECT project, name, build, symbols, blamed, count FROM images WHERE"
                       " ?1 = '' OR project = ?1 ORDER BY blamed DESC, count DESC, name LIMIT ?2",
                       CM_TEXT(filter->project), CM_INT(MOST_IMAGES));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &list.images,
                     (cm_missing_image){cm_db_text(rows, 0, arena), cm_db_text(rows, 1, arena),
                                        cm_db_text(rows, 2, arena), cm_db_text(rows, 3, arena),
                                        cm_db_int(rows, 4), cm_db_int(rows, 5)});
    return list;
}
