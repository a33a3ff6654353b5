#include "groups/query/queries.h"

#include "groups/columns/distinct.h"
#include "groups/query/lookup.h"
#include "groups/query/search.h"
#include "groups/query/shown_samples.h"

enum { LIST_STEPS = 30, MOST_IMAGES = 100, MOST_RELEASES = 200, VALUES_OF_A_KEY = 20 };

static cm_tags read_pairs(const cm_selection *selection, sqlite3_stmt *rows) {
    cm_tags pairs = {0};
    while (cm_db_next(selection->db, rows))
        CM_ROWS_PUSH(
            selection->arena, &pairs,
            (cm_tag){cm_db_text(rows, 0, selection->arena), cm_db_text(rows, 1, selection->arena)});
    return pairs;
}

cm_choices cm_query_choices(const cm_selection *selection) {
    cm_db *db = selection->db;
    cm_choices choices = {
        .projects = read_pairs(
            selection,
            cm_db_query(
                db,
                "SELECT name, ifnull(title, name) FROM projects WHERE name > '' AND EXISTS (SELECT "
                "1 FROM groups WHERE project = projects.name AND count > 0) ORDER BY 1"))};
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT name FROM releases WHERE count > 0 AND (?1 = '' OR project = ?1)"
                    " GROUP BY name ORDER BY min(project), max(position) DESC LIMIT ?2",
                    CM_TEXT(selection->filter.project), CM_INT(MOST_RELEASES));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(selection->arena, &choices.releases, cm_db_text(rows, 0, selection->arena));
    choices.has_crashes = cm_db_run(db, "SELECT 1 FROM crashes WHERE variant LIMIT 1");
    if (selection->filter.is_for_page)
        choices.tags = read_pairs(
            selection,
            cm_db_query(
                db,
                "SELECT name, value FROM tag_keys CROSS JOIN tag_values ON col = id AND number IN "
                "(SELECT number FROM tag_values"
                " WHERE col = id AND number <= 1000 ORDER BY count DESC LIMIT ?1) WHERE NOT EXISTS"
                " (SELECT 1 FROM tag_values WHERE col = id AND number = ?2) ORDER BY id, count "
                "DESC",
                CM_INT(VALUES_OF_A_KEY), CM_INT(CM_OTHER_VALUE)));
    return choices;
}

static cm_search choose(cm_selection *selection) {
    cm_selection_load(selection);
    cm_selection_keep_family(selection);
    cm_selection_count(selection);
    cm_search search = cm_search_narrow(selection);
    cm_selection_sum(selection);
    return search;
}

static cm_overview overview_of(const cm_selection *selection) {
    cm_overview all = {0};
    int64_t latest = 0;
    for (size_t i = 0; i < selection->groups.count; i++) {
        const cm_entry *group = &selection->entries[selection->groups.items[i]];
        if (!group->count)
            continue;
        all.crashes += group->type == CM_SIGNATURE ? group->count : 0;
        all.failures += group->type == CM_REASON ? group->count : 0;
        all.groups += group->type == CM_SIGNATURE;
        all.families += group->type == CM_FAMILY;
        all.regressed += group->status == CM_STATUS_REGRESSED;
        latest = group->last_seen <= selection->now ? CM_MAX(latest, group->last_seen) : latest;
        if (group->type != (selection->filter.folds ? CM_FAMILY : CM_SIGNATURE))
            continue;
        all.new_groups += group->is_new;
        all.back_groups += group->is_back;
        all.spiking_groups += group->is_spiking;
    }
    all.span = cm_trend_span(selection, LIST_STEPS, cm_narrows(&selection->by) ? 0 : latest);
    return all;
}

typedef struct {
    int64_t key;
    uint64_t name_order;
    uint32_t id;
} ranked;

typedef CM_VEC(ranked) ranking;

static int by_rank(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    if (a->key != b->key)
        return CM_COMPARE(b->key, a->key);
    return a->name_order != b->name_order ? CM_COMPARE(a->name_order, b->name_order)
                                          : CM_COMPARE(a->id, b->id);
}

// The rows whose sums do not say how many users they have get them from a scan.
static void rank_by_users(const cm_selection *selection, ranking *rows) {
    CM_SCOPED(cm_scan)
    scan = {selection->db, selection->by,
            .wanted = cm_wanted_create(selection->db, selection->arena)};
    cm_distinct *users = CM_ARENA_NEW(selection->arena, cm_distinct, rows->count + 1);
    bool needs_scan = false;
    for (size_t i = 0; i < rows->count; i++) {
        const cm_entry *group = &selection->entries[rows->items[i].id];
        rows->items[i].key = group->stored_users;
        if (group->count == group->stored_count || !group->stored_users)
            continue;
        needs_scan = true;
        users[i + 1].most = CM_MIN(group->count, group->stored_users);
        for (uint32_t variant = 0;
             (variant = cm_selection_next(selection, rows->items[i].id, variant));)
            scan.wanted.numbers[variant] = (uint32_t)i + 1;
    }
    while (needs_scan && cm_scan_next(&scan)) {
        const cm_column *column = cm_scan_column(&scan, CM_COLUMN_USER);
        for (size_t i = 0; i < scan.count; i++)
            cm_distinct_add(&users[scan.numbers[i]], le64toh(column->users[scan.places[i]]));
    }
    for (size_t i = 0; i < rows->count; i++)
        if (users[i + 1].most)
            rows->items[i].key = cm_distinct_finish(&users[i + 1]);
}

static bool has_mark(const cm_entry *group, cm_str mark) {
    return !mark.size || (cm_str_is(mark, "new")    ? group->is_new
                          : cm_str_is(mark, "back") ? group->is_back
                                                    : group->is_spiking);
}

// The rows of one type that the filter's page holds, in its order.
static ranking rank(const cm_selection *selection, cm_group_type type, const cm_filter *filter,
                    bool *has_more) {
    ranking rows = {0};
    for (size_t i = 0; i < selection->groups.count; i++) {
        uint32_t id = selection->groups.items[i];
        const cm_entry *group = &selection->entries[id];
        if (group->type != type || !group->count || !has_mark(group, filter->mark))
            continue;
        int64_t key = cm_str_is(filter->sort, "last_seen")    ? group->last_seen
                      : cm_str_is(filter->sort, "first_seen") ? group->first_seen
                                                              : group->count;
        CM_ROWS_PUSH(selection->arena, &rows, (ranked){key, group->name_order, id});
    }
    if (cm_str_is(filter->sort, "users"))
        rank_by_users(selection, &rows);
    CM_VEC_SORT(&rows, by_rank);
    size_t skipped = CM_MIN((size_t)filter->offset, rows.count);
    *has_more = rows.count - skipped > (size_t)filter->limit;
    return (ranking){skipped ? rows.items + skipped : rows.items,
                     CM_MIN(rows.count - skipped, (size_t)filter->limit), 0};
}

static cm_groups groups_of(cm_figuring *figuring, ranking rows) {
    cm_groups groups = {CM_ARENA_NEW(figuring->selection->arena, cm_group, rows.count), rows.count,
                        0};
    for (size_t i = 0; i < rows.count; i++)
        cm_group_start(&groups.items[i], figuring, rows.items[i].id);
    cm_figuring_run(figuring);
    for (size_t i = 0; i < rows.count; i++)
        cm_group_finish(&groups.items[i], figuring->selection);
    return groups;
}

static cm_families families_of(cm_figuring *figuring, ranking rows, int64_t most_variants) {
    cm_families families = {CM_ARENA_NEW(figuring->selection->arena, cm_family, rows.count),
                            rows.count, 0};
    for (size_t i = 0; i < rows.count; i++)
        cm_family_start(&families.items[i], figuring, rows.items[i].id, most_variants, 0);
    cm_figuring_run(figuring);
    for (size_t i = 0; i < rows.count; i++)
        cm_family_finish(&families.items[i], figuring->selection);
    return families;
}

cm_groups cm_query_groups(cm_selection *selection) {
    choose(selection);
    return groups_of(&(cm_figuring){selection, .most_releases = INT64_MAX},
                     rank(selection, CM_SIGNATURE, &selection->filter, &(bool){0}));
}

cm_families cm_query_families(cm_selection *selection) {
    choose(selection);
    return families_of(&(cm_figuring){selection, .most_releases = INT64_MAX},
                       rank(selection, CM_FAMILY, &selection->filter, &(bool){0}), 0);
}

cm_group_list cm_query_group_list(cm_selection *selection) {
    const cm_filter *filter = &selection->filter;
    cm_search search = choose(selection);
    cm_group_list list = {
        overview_of(selection),
        .crash = cm_crash_find(selection->db, filter->project, filter->words, selection->arena)};
    cm_figuring figuring = {selection, list.overview.span,
                            .most_releases = filter->is_for_page ? 0 : CM_LISTED_RELEASES};
    ranking rows =
        rank(selection, filter->folds ? CM_FAMILY : CM_SIGNATURE, filter, &list.has_more);
    if (filter->folds)
        list.families = families_of(&figuring, rows, filter->is_for_page ? 0 : CM_LISTED_VARIANTS);
    else
        list.groups = groups_of(&figuring, rows);
    for (size_t i = 0; i < rows.count && filter->words.size; i++)
        (filter->folds ? &list.families.items[i].group : &list.groups.items[i])->match =
            cm_search_match(&search, selection, rows.items[i].id);
    return list;
}

static ranking rank_unresolved(const cm_selection *selection, bool *has_more) {
    const cm_filter *filter = &selection->filter;
    if (!filter->id.size)
        return rank(selection, CM_UNRESOLVED, filter, has_more);
    ranking rows = {0};
    sqlite3_stmt *named =
        cm_db_query(selection->db, "SELECT id FROM groups WHERE name = ? AND type = 'unresolved'",
                    CM_TEXT(filter->id));
    while (cm_db_next(selection->db, named))
        if (selection->entries[cm_db_int(named, 0)].count)
            CM_ROWS_PUSH(selection->arena, &rows, (ranked){.id = (uint32_t)cm_db_int(named, 0)});
    return rows;
}

static void add_samples(cm_group *group, const cm_selection *selection, size_t most) {
    group->samples = cm_shown_samples(selection, group->id, group->spiking_since,
                                      group->figures.latest_slot, most);
}

cm_failure_list cm_query_failure_list(cm_selection *selection) {
    const cm_filter *filter = &selection->filter;
    cm_arena *arena = selection->arena;
    choose(selection);
    cm_failure_list list = {.overview = overview_of(selection)};
    const cm_figuring figuring = {selection, list.overview.span,
                                  .most_releases = filter->is_for_page ? 0 : CM_LISTED_RELEASES};
    cm_figuring of_places = figuring, of_reasons = figuring;
    list.unresolved = families_of(&of_places, rank_unresolved(selection, &list.has_more), 1);
    list.reasons = groups_of(
        &of_reasons, rank(selection, CM_REASON, &(cm_filter){.limit = filter->limit}, &(bool){0}));
    for (size_t i = 0; i < list.unresolved.count; i++)
        add_samples(&list.unresolved.items[i].group, selection, filter->id.size ? CM_SAMPLES : 1);
    for (size_t i = 0; i < list.reasons.count; i++)
        add_samples(&list.reasons.items[i], selection, CM_SAMPLES);
    sqlite3_stmt *rows =
        cm_db_query(selection->db,
                    "SELECT project, name, build, symbols, blamed, count FROM images WHERE"
                    " ?1 = '' OR project = ?1 ORDER BY blamed DESC, count DESC, name LIMIT ?2",
                    CM_TEXT(filter->project), CM_INT(MOST_IMAGES));
    while (cm_db_next(selection->db, rows))
        CM_ROWS_PUSH(arena, &list.images,
                     (cm_missing_image){cm_db_text(rows, 0, arena), cm_db_text(rows, 1, arena),
                                        cm_db_text(rows, 2, arena), cm_db_text(rows, 3, arena),
                                        cm_db_int(rows, 4), cm_db_int(rows, 5)});
    return list;
}
