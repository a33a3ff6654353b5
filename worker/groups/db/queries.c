#include "groups/db/queries.h"

enum {
    LIST_STEPS = 30,
    DETAIL_STEPS = 720,
    MOST_IMAGES = 100,
    MOST_RELEASES = 200,
    FAMILY_SAMPLES = 5,
};

// In these parts of queries, ?1 is the time now.
#define CURRENT "(SELECT id FROM releases WHERE current_until > ?1)"
#define IS_NEW "new_in IN " CURRENT
#define IS_BACK "back_in IN " CURRENT
#define IS_SPIKING "spiking_until > ?1"

#define COUNTED_GROUPS " FROM groups INDEXED BY counted_groups WHERE count > 0"
// A family id finds the family that it was joined to, or that took its old crashes over.
#define NAMED(id) " (SELECT id FROM groups WHERE name = " id " AND type = 'family')"
#define FAMILIES_WITH(id) " (SELECT family FROM variants WHERE place IN" NAMED(id) ")"

#define IN_RELEASE                                                                                 \
    " FROM group_releases WHERE grp = groups.id AND count > 0"                                     \
    " AND release IN (SELECT id FROM releases WHERE name = ?3)"
#define MATCHES                                                                                    \
    " AND (?2 = '' OR project = ?2)"                                                               \
    " AND CASE ?6 WHEN 'new' THEN " IS_NEW " WHEN 'back' THEN " IS_BACK                            \
    " WHEN 'spiking' THEN " IS_SPIKING " ELSE 1 END"                                               \
    " AND (?3 = '' OR EXISTS (SELECT 1" IN_RELEASE "))"
#define PAGE                                                                                       \
    " ORDER BY CASE ?7 WHEN 'users' THEN users WHEN 'last_seen' THEN last_seen"                    \
    " WHEN 'first_seen' THEN first_seen ELSE iif(?3 = '', count, (SELECT count" IN_RELEASE "))"    \
    " END DESC, name, project LIMIT ?8 OFFSET ?9"
#define PAGE_VALUES(filter)                                                                        \
    CM_INT(cm_db_now()), CM_TEXT((filter)->project), CM_TEXT((filter)->release),                   \
        CM_TEXT((filter)->family), CM_TEXT((filter)->words), CM_TEXT((filter)->mark),              \
        CM_TEXT((filter)->sort), CM_INT((filter)->limit), CM_INT((filter)->offset)
// Whether a variant of the row, which `column` names, has the words of the search.
#define HAS_WORDS(column)                                                                          \
    " AND (?5 = '' OR EXISTS (SELECT 1 FROM variants v CROSS JOIN groups s ON s.id = v.signature"  \
    " CROSS JOIN groups f ON f.id = family CROSS JOIN groups p ON p.id = place WHERE v." column    \
    " = groups.id AND s.count > 0 AND has_words(?5, s.signature, s.name, f.name, p.name,"          \
    " s.reason)))"

static cm_groups groups_of(cm_db *db, const cm_filter *filter, cm_trend span, cm_arena *arena) {
    cm_groups groups = {0};
    const cm_view view = {filter->release, .span = span};
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT id" COUNTED_GROUPS " AND type = 'signature'" MATCHES " AND (?4 = '' OR id IN"
        " (SELECT v.signature FROM variants v CROSS JOIN groups USING (id) WHERE count > 0"
        " AND family IN" FAMILIES_WITH("?4") "))" HAS_WORDS("signature") PAGE,
        PAGE_VALUES(filter));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &groups, cm_query_group(db, cm_db_int(rows, 0), &view, arena));
    return groups;
}

static cm_families families_of(cm_db *db, const cm_filter *filter, cm_trend span, cm_arena *arena) {
    cm_families families = {0};
    const cm_view view = {filter->release, span,
                          .most_variants = span.steps ? CM_LISTED_VARIANTS : 0};
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT id" COUNTED_GROUPS " AND type = 'family'" MATCHES
                    " AND (?4 = '' OR id IN" FAMILIES_WITH("?4") ")" HAS_WORDS("family") PAGE,
                    PAGE_VALUES(filter));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &families, cm_query_family(db, cm_db_int(rows, 0), &view, arena));
    return families;
}

cm_groups cm_query_groups(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    return groups_of(db, filter, (cm_trend){0}, arena);
}

cm_families cm_query_families(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    return families_of(db, filter, (cm_trend){0}, arena);
}

// It ends now, unless it would then miss even the latest crash.
static cm_trend span_of(int64_t hours, int64_t most_steps, int64_t latest) {
    int64_t step = (hours + most_steps - 1) / most_steps, steps = (hours + step - 1) / step;
    int64_t now = cm_db_now() / CM_HOUR, last = latest / CM_HOUR;
    int64_t end = (last && last <= now - hours ? last : now) + 1;
    return (cm_trend){(end - steps * step) * CM_HOUR, step, steps, NULL};
}

typedef struct {
    int64_t crashes, groups, new_groups, back_groups, spiking_groups, latest;
} totals;

static totals totals_of(cm_db *db, const char *type, cm_str project) {
    totals sum = {0};
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT sum(count), count(*), count(*) FILTER (WHERE new_in AND " IS_NEW "),"
        " count(*) FILTER (WHERE back_in AND " IS_BACK "), count(*) FILTER (WHERE " IS_SPIKING "),"
        " max(last_seen) FILTER (WHERE last_seen <= ?1)" COUNTED_GROUPS
        " AND type = ?3 AND (?2 = '' OR project = ?2)",
        CM_INT(cm_db_now()), CM_TEXT(project), CM_TEXT(cm_str_of(type)));
    while (cm_db_next(db, rows))
        sum = (totals){cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_int(rows, 2),
                       cm_db_int(rows, 3), cm_db_int(rows, 4), cm_db_int(rows, 5)};
    return sum;
}

static cm_overview overview_of(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    totals signatures = totals_of(db, "signature", filter->project);
    totals families = totals_of(db, "family", filter->project);
    totals failures = totals_of(db, "reason", filter->project);
    const totals *marked = filter->folds ? &families : &signatures;
    cm_overview overview = {.crashes = signatures.crashes,
                            .failures = failures.crashes,
                            .groups = signatures.groups,
                            .families = families.groups,
                            .new_groups = marked->new_groups,
                            .back_groups = marked->back_groups,
                            .spiking_groups = marked->spiking_groups,
                            .span = span_of(filter->trend_hours, LIST_STEPS,
                                            CM_MAX(signatures.latest, failures.latest))};
    sqlite3_stmt *rows = cm_db_query(db, "SELECT DISTINCT project" COUNTED_GROUPS
                                         " AND type IN ('family', 'reason') AND project > ''"
                                         " ORDER BY 1");
    overview.projects = cm_query_names(db, rows, arena);
    rows = cm_db_query(db,
                       "SELECT name FROM releases WHERE count > 0 AND (?1 = '' OR project = ?1)"
                       " GROUP BY name ORDER BY min(project), max(position) DESC LIMIT ?2",
                       CM_TEXT(filter->project), CM_INT(MOST_RELEASES));
    overview.releases = cm_query_names(db, rows, arena);
    return overview;
}

cm_group_list cm_query_group_list(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    cm_group_list list = {.overview = overview_of(db, filter, arena)};
    cm_filter longer = *filter; // One row too many shows that others follow.
    longer.limit++;
    if (filter->folds)
        list.families = families_of(db, &longer, list.overview.span, arena);
    else
        list.groups = groups_of(db, &longer, list.overview.span, arena);
    size_t *count = filter->folds ? &list.families.count : &list.groups.count;
    list.has_more = *count > (size_t)filter->limit;
    *count -= list.has_more;
    return list;
}

static cm_trend detailed_span_of(cm_db *db, const cm_filter *filter, int64_t group) {
    return span_of(filter->trend_hours, DETAIL_STEPS,
                   cm_db_run(db, "SELECT last_seen FROM groups WHERE id = ?", CM_INT(group)));
}

static cm_group_releases releases_of(cm_db *db, int64_t group, cm_arena *arena) {
    cm_group_releases releases = {0};
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT name, seen.count, seen.first_seen, last_seen FROM group_releases seen LEFT JOIN"
        " releases ON id = release WHERE grp = ? AND seen.count > 0 ORDER BY position DESC LIMIT ?",
        CM_INT(group), CM_INT(MOST_RELEASES));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &releases,
                     (cm_group_release){cm_db_text(rows, 0, arena), cm_db_int(rows, 1),
                                        cm_db_int(rows, 2), cm_db_int(rows, 3)});
    return releases;
}

cm_group_details cm_query_group_details(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    int64_t id = cm_db_run(db,
                           "SELECT id FROM groups WHERE name = ?1 AND type = 'signature' AND +count"
                           " AND (?2 = '' OR project = ?2) ORDER BY project = ?2 DESC, count DESC",
                           CM_TEXT(filter->id), CM_TEXT(filter->project));
    if (!id)
        return (cm_group_details){0};
    const cm_view view = {.span = detailed_span_of(db, filter, id)};
    cm_group_details details = {cm_query_group(db, id, &view, arena), releases_of(db, id, arena)};
    details.group.samples = cm_query_samples(db, id, CM_SAMPLES, arena);
    return details;
}

// The newest of each of the largest variants, or with few variants their newest.
static cm_samples samples_of_family(cm_db *db, int64_t family, cm_arena *arena) {
    cm_samples samples = {0};
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT id FROM variants CROSS JOIN groups USING (id) WHERE family = ?"
        " AND EXISTS (SELECT 1 FROM samples WHERE variant = id) ORDER BY count DESC, id LIMIT ?",
        CM_INT(family), CM_INT(FAMILY_SAMPLES));
    while (cm_db_next(db, rows)) {
        cm_samples own = cm_query_samples(db, cm_db_int(rows, 0), 1, arena);
        if (own.count)
            CM_ROWS_PUSH(arena, &samples, own.items[0]);
    }
    if (samples.count < 2)
        return cm_query_samples(db, family, CM_SAMPLES, arena);
    CM_VEC_SORT(&samples, cm_sample_newest_first);
    return samples;
}

cm_family_details cm_query_family_details(cm_db *db, const cm_filter *filter, cm_arena *arena) {
#define WANTED FAMILIES_WITH("?1")
    int64_t id = cm_db_run(db,
                           "SELECT id FROM groups WHERE id IN" WANTED " AND +count"
                           " AND (?2 = '' OR +project = ?2)"
                           " ORDER BY project = ?2 DESC, name = ?1 DESC, count DESC",
                           CM_TEXT(filter->id), CM_TEXT(filter->project));
#undef WANTED
    if (!id)
        return (cm_family_details){0};
    const cm_view view = {filter->release, detailed_span_of(db, filter, id), filter->limit,
                          filter->offset};
    cm_family_details details = {cm_query_family(db, id, &view, arena), releases_of(db, id, arena)};
    details.family.group.samples = samples_of_family(db, id, arena);
    return details;
}

static void add_unresolved(cm_db *db, const cm_filter *filter, cm_failure_list *list,
                           cm_arena *arena) {
    const cm_view view = {.span = list->overview.span, .most_variants = 1};
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT id" COUNTED_GROUPS " AND type = 'unresolved' AND (?1 = '' OR project = ?1)"
        " AND (?2 = '' OR name = ?2) ORDER BY count DESC, name, project LIMIT ?3 + 1 OFFSET ?4",
        CM_TEXT(filter->project), CM_TEXT(filter->id), CM_INT(filter->limit),
        CM_INT(filter->offset));
    while (cm_db_next(db, rows)) {
        list->has_more = list->unresolved.count == (size_t)filter->limit;
        if (list->has_more)
            continue;
        cm_family each = cm_query_family(db, cm_db_int(rows, 0), &view, arena);
        each.group.samples = cm_query_samples(db, each.group.id, 1, arena);
        CM_ROWS_PUSH(arena, &list->unresolved, each);
    }
}

cm_failure_list cm_query_failure_list(cm_db *db, const cm_filter *filter, cm_arena *arena) {
    cm_failure_list list = {.overview = overview_of(db, filter, arena)};
    const cm_view view = {.span = list.overview.span};
    add_unresolved(db, filter, &list, arena);
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT id" COUNTED_GROUPS " AND type = 'reason' AND (?1 = ''"
                                     " OR project = ?1) ORDER BY count DESC, name LIMIT ?2",
                                     CM_TEXT(filter->project), CM_INT(filter->limit));
    while (cm_db_next(db, rows)) {
        cm_group reason = cm_query_group(db, cm_db_int(rows, 0), &view, arena);
        reason.samples = cm_query_samples(db, reason.id, CM_SAMPLES, arena);
        CM_ROWS_PUSH(arena, &list.reasons, reason);
    }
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
