#include "groups/query/releases.h"

#include <math.h>

#include "groups/columns/distinct.h"
#include "groups/query/lookup.h"
#include "groups/query/narrowing.h"
#include "groups/query/search.h"

enum { GROUPED = 1, FAILED = 2, LISTED_CHANGES = 20 };

typedef struct {
    uint32_t counts[FAILED + 1];
    uint32_t number; // Its row in the list, from 1.
} release_count;

static void load(cm_selection *selection) {
    cm_selection_load(selection);
    cm_selection_keep_family(selection);
    cm_search_narrow(selection);
}

static bool leaves_crashes_out(const cm_selection *selection) {
    const cm_filter *filter = &selection->filter;
    return selection->by.since || filter->tag_count || filter->family.size || filter->words.size ||
           filter->kind.size;
}

// A release's row has the time of its first crash of any sort.
static void find_first_seen(cm_scan *scan, const release_count *by_id, size_t ids,
                            cm_release_list *list) {
    for (size_t i = 0; i < list->releases.count; i++)
        list->releases.items[i].first_seen = 0;
    while (list->releases.count && cm_scan_next(scan)) {
        const cm_column *releases = cm_scan_column(scan, CM_COLUMN_RELEASE),
                        *times = cm_scan_column(scan, CM_COLUMN_TIME);
        for (size_t i = 0; i < scan->count; i++) {
            uint32_t number = by_id[CM_MIN(cm_scan_number(scan, releases, i), ids - 1)].number;
            if (!number || scan->numbers[i] != GROUPED)
                continue;
            int64_t *first = &list->releases.items[number - 1].first_seen,
                    time = cm_scan_number(scan, times, i);
            *first = *first ? CM_MIN(*first, time) : time;
        }
    }
}

static void count_users(const cm_selection *selection, cm_scan *scan, const release_count *by_id,
                        size_t ids, cm_release_list *list) {
    cm_distinct *users = CM_ARENA_NEW(selection->arena, cm_distinct, list->releases.count);
    for (size_t i = 0; i < list->releases.count; i++)
        users[i].most = list->releases.items[i].crashes;
    while (list->releases.count && cm_scan_next(scan)) {
        const cm_column *releases = cm_scan_column(scan, CM_COLUMN_RELEASE),
                        *column = cm_scan_column(scan, CM_COLUMN_USER);
        for (size_t i = 0; i < scan->count; i++) {
            uint32_t number = by_id[CM_MIN(cm_scan_number(scan, releases, i), ids - 1)].number;
            if (number && scan->numbers[i] == GROUPED)
                cm_distinct_add(&users[number - 1], le64toh(column->users[scan->places[i]]));
        }
    }
    for (size_t i = 0; i < list->releases.count; i++)
        list->releases.items[i].users = cm_distinct_finish(&users[i]);
}

// Sessions have an environment, and no other tag.
static cm_session_sum sum_sessions(const cm_selection *selection, int64_t release) {
    cm_session_sum sum = {0};
    const cm_filter *filter = &selection->filter;
    cm_str environment = filter->tag_count ? filter->tags[0] : (cm_str){0};
    if (filter->tag_count > 1 || (filter->tag_count && !cm_str_eat(&environment, "environment:")))
        return sum;
    sqlite3_stmt *rows = cm_db_query(selection->db,
                                     "SELECT sum(s.count), sum(crashed) FROM releases CROSS JOIN "
                                     "sessions s ON release = releases.id"
                                     " WHERE releases.id = ? AND ?2 IN ('', name) AND ?3 IN ('', "
                                     "environment) AND hour > ?4 - 3600 AND heard_at >= ?4",
                                     CM_INT(release), CM_TEXT(filter->release),
                                     CM_TEXT(environment), CM_INT(selection->by.since));
    while (cm_db_next(selection->db, rows))
        sum = (cm_session_sum){cm_db_int(rows, 0), cm_db_int(rows, 1)};
    return sum;
}

static cm_release read_release(const cm_selection *selection, int64_t id,
                               const release_count *counted) {
    cm_arena *arena = selection->arena;
    cm_release release = {.crashes = counted->counts[GROUPED], .failures = counted->counts[FAILED]};
    sqlite3_stmt *rows = cm_db_query(
        selection->db,
        "SELECT project, name, first_seen, current_until > ? FROM releases WHERE id = ?",
        CM_INT(selection->now), CM_INT(id));
    while (cm_db_next(selection->db, rows)) {
        release.project = cm_db_text(rows, 0, arena);
        release.name = cm_db_text(rows, 1, arena);
        release.first_seen = cm_db_int(rows, 2);
        release.is_current = cm_db_int(rows, 3);
    }
    release.sessions = sum_sessions(selection, id);
    release.project_title = cm_lookup_project_title(selection->db, release.project, arena);
    return release;
}

// Also gives the scan the bounds of their ids.
static cm_release_list list_page(const cm_selection *selection, release_count *by_id,
                                 cm_scan *scan) {
    cm_release_list list = {0};
    int64_t skipped = 0;
    scan->first_release = INT64_MAX;
    // One with no grouped crash is in no order yet. It follows the last that came before it.
    sqlite3_stmt *rows = cm_db_query(
        selection->db,
        "SELECT id, project, name, position > 0 FROM releases own WHERE ?1 IN ('', project)"
        " ORDER BY project, iif(position, position, ifnull((SELECT position FROM releases WHERE id "
        "< own.id"
        " AND +project = own.project AND +position > 0 ORDER BY id DESC LIMIT 1), 0)) DESC, id "
        "DESC",
        CM_TEXT(selection->filter.project));
    while (!list.has_more && cm_db_next(selection->db, rows)) {
        int64_t id = cm_db_int(rows, 0);
        release_count *counted = &by_id[id];
        bool has_crashes = counted->counts[GROUPED] + counted->counts[FAILED];
        if (!(has_crashes || sum_sessions(selection, id).count) ||
            skipped++ < selection->filter.offset)
            continue;
        cm_release *later = list.releases.count ? &CM_VEC_LAST(&list.releases) : NULL;
        if (later && cm_db_int(rows, 3) && cm_str_equal(later->project, cm_db_bytes(rows, 1)))
            later->before = cm_db_text(rows, 2, selection->arena);
        list.has_more = list.releases.count == (size_t)selection->filter.limit;
        if (list.has_more)
            break;
        CM_ROWS_PUSH(selection->arena, &list.releases, read_release(selection, id, counted));
        counted->number = (uint32_t)list.releases.count;
        scan->first_release = CM_MIN(scan->first_release, id);
        scan->last_release = CM_MAX(scan->last_release, id);
    }
    sqlite3_reset(rows);
    return list;
}

cm_release_list cm_query_release_list(cm_selection *selection) {
    load(selection);
    size_t ids = (size_t)cm_db_run(selection->db, "SELECT max(id) FROM releases") + 1;
    release_count *by_id = CM_ARENA_NEW(selection->arena, release_count, ids);
    cm_wanted wanted = cm_selection_wanted(selection);
    for (size_t id = 0; id < wanted.count; id++)
        if (wanted.numbers[id])
            wanted.numbers[id] =
                cm_entry_is_failure(selection, &selection->entries[id]) ? FAILED : GROUPED;
    CM_SCOPED(cm_scan) counting = {selection->db, selection->by, .wanted = wanted};
    while (cm_scan_next(&counting)) {
        const cm_column *releases = cm_scan_column(&counting, CM_COLUMN_RELEASE);
        for (size_t i = 0; i < counting.count; i++)
            by_id[CM_MIN(cm_scan_number(&counting, releases, i), ids - 1)]
                .counts[counting.numbers[i]]++;
    }
    CM_SCOPED(cm_scan) of_users = {selection->db, selection->by, .wanted = wanted};
    cm_release_list list = list_page(selection, by_id, &of_users);
    CM_SCOPED(cm_scan) of_times = of_users;
    if (leaves_crashes_out(selection))
        find_first_seen(&of_times, by_id, ids, &list);
    count_users(selection, &of_users, by_id, ids, &list);
    return list;
}

cm_str cm_query_release_before(const cm_selection *selection) {
    sqlite3_stmt *rows =
        cm_db_query(selection->db,
                    "SELECT older.name FROM releases own JOIN releases older USING (project) WHERE "
                    "own.name = ?1 AND ?2 IN ('', project)"
                    " AND older.count > 0 AND older.position BETWEEN 1 AND own.position - 1 ORDER "
                    "BY own.count DESC, older.position DESC LIMIT 1",
                    CM_TEXT(selection->filter.release), CM_TEXT(selection->filter.project));
    return cm_db_first_text(selection->db, rows, selection->arena);
}

const char *cm_release_change_name(cm_release_change change) {
    static const char *const names[CM_CHANGE_COUNT] = {"new", "worse", "better", "gone"};
    return names[change];
}

// By family. Returns their sum.
static int64_t count_in(const cm_selection *selection, cm_str release, uint32_t *counts) {
    cm_filter filter = selection->filter;
    filter.release = release;
    CM_SCOPED(cm_scan) scan = {selection->db, .wanted = cm_selection_wanted(selection)};
    cm_narrowing_init(&scan.by, selection->db, &filter, selection->arena,
                      &(cm_error){0}); // It has been tried.
    for (size_t id = 0; id < scan.wanted.count; id++)
        if (scan.wanted.numbers[id])
            scan.wanted.numbers[id] = cm_entry_is_failure(selection, &selection->entries[id])
                                          ? 0
                                          : selection->entries[id].family;
    int64_t sum = 0;
    for (; cm_scan_next(&scan); sum += (int64_t)scan.count)
        for (size_t i = 0; i < scan.count; i++)
            counts[scan.numbers[i]]++;
    return sum;
}

// A share has changed if it did so by a quarter, and that is unlikely to be chance. Returns
// CM_CHANGE_COUNT if it has not.
static cm_release_change judge(const cm_comparison *all, double count, double before, double *by) {
    double now = count / (double)CM_MAX(all->crashes, 1),
           then = before / (double)CM_MAX(all->crashes_before, 1);
    *by = fabs(now - then);
    if (count < 1 || before < 1)
        return count >= 1 ? CM_CHANGE_NEW : before >= 1 ? CM_CHANGE_GONE : CM_CHANGE_COUNT;
    double overall = (count + before) / (double)(all->crashes + all->crashes_before);
    double chance = sqrt(overall * (1 - overall) *
                         (1 / (double)all->crashes + 1 / (double)all->crashes_before));
    if (*by <= 3 * chance || *by < CM_MIN(now, then) / 4)
        return CM_CHANGE_COUNT;
    return now > then ? CM_CHANGE_WORSE : CM_CHANGE_BETTER;
}

cm_comparison cm_query_comparison(cm_selection *selection) {
    cm_arena *arena = selection->arena;
    load(selection);
    uint32_t *now = CM_ARENA_NEW(arena, uint32_t, selection->entry_count),
             *then = CM_ARENA_NEW(arena, uint32_t, selection->entry_count);
    cm_comparison all = {.crashes = count_in(selection, selection->filter.release, now)};
    all.crashes_before = count_in(selection, selection->filter.against, then);
    cm_filter any_release = selection->filter; // A family that is gone is described too.
    any_release.release = (cm_str){0};
    cm_narrowing_init(&selection->by, selection->db, &any_release, arena, &(cm_error){0});
    cm_selection_sum(selection);
    cm_parts changed[CM_CHANGE_COUNT + 1] = {0};
    for (uint32_t id = 0; id < selection->entry_count; id++) {
        double by;
        cm_release_change change =
            now[id] || then[id] ? judge(&all, now[id], then[id], &by) : CM_CHANGE_COUNT;
        if (change < CM_CHANGE_COUNT)
            CM_ROWS_PUSH(arena, &changed[change], (cm_part){id, (int64_t)(by * 1e12)});
    }
    for (cm_release_change change = 0; change < CM_CHANGE_COUNT; change++) {
        CM_VEC_SORT(&changed[change], cm_part_largest_first);
        all.changes[change].count = (int64_t)changed[change].count;
        for (size_t i = 0; i < CM_MIN(changed[change].count, LISTED_CHANGES); i++) {
            uint32_t id = changed[change].items[i].id;
            CM_ROWS_PUSH(arena, &all.changes[change].largest,
                         (cm_changed_family){cm_family_describe(selection, id), now[id], then[id]});
        }
    }
    return all;
}
