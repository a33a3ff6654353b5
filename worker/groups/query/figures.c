#include "groups/query/figures.h"

#include "groups/columns/distinct.h"

typedef struct cm_figures_task {
    cm_figures *figures;
    uint32_t sums;  // The group whose sums are its figures, or 0 if it takes a scan.
    uint32_t whole; // The number of a task that has its crashes too, or 0.
    cm_distinct users;
    uint32_t first, last;
    bool *has_release; // By id.
} task;

void cm_figuring_add(cm_figuring *self, uint32_t group, uint32_t family, cm_figures *figures) {
    const cm_selection *selection = self->selection;
    const cm_entry *entries = selection->entries;
    if (!self->wanted.count)
        self->wanted = cm_wanted_create(selection->db, selection->arena);
    task added = {figures, .first = UINT32_MAX};
    *figures = (cm_figures){.trend = self->span};
    figures->trend.counts = CM_ARENA_NEW(selection->arena, int64_t, (size_t)self->span.steps);
    uint32_t parts = 0;
    for (uint32_t variant = 0; (variant = cm_selection_next(selection, group, variant));) {
        if (family && entries[variant].family != family)
            continue;
        figures->count += entries[variant].count;
        added.sums = parts++ ? 0 : variant;
        added.whole = self->wanted.numbers[variant];
    }
    if (figures->count == entries[group].stored_count)
        added.sums = group;
    if (cm_narrows(&selection->by))
        added.sums = 0;
    added.users.most = CM_MIN(figures->count, entries[group].stored_users);
    CM_ROWS_PUSH(selection->arena, &self->tasks, added);
    for (uint32_t variant = 0;
         !added.sums && (variant = cm_selection_next(selection, group, variant));)
        if (!family || entries[variant].family == family)
            self->wanted.numbers[variant] = (uint32_t)self->tasks.count;
}

static cm_names names_of(cm_db *db, sqlite3_stmt *rows, cm_arena *arena) {
    cm_names names = {0};
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &names, cm_db_text(rows, 0, arena));
    return names;
}

static void read_sums(const cm_figuring *self, const task *each) {
    cm_db *db = self->selection->db;
    cm_figures *figures = each->figures;
    cm_db_value group = CM_INT(each->sums);
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT users, first_seen, last_seen FROM groups WHERE id = ?", group);
    while (cm_db_next(db, rows)) {
        figures->users = cm_db_int(rows, 0);
        figures->first_seen = cm_db_int(rows, 1);
        figures->last_seen = cm_db_int(rows, 2);
    }
    const cm_trend *trend = &figures->trend;
    int64_t first = trend->start / CM_HOUR;
    rows = cm_db_query(db, "SELECT hour, count FROM hours WHERE grp = ? AND hour >= ? AND hour < ?",
                       group, CM_INT(first), CM_INT(first + trend->steps * trend->step_hours));
    while (cm_db_next(db, rows))
        trend->counts[(cm_db_int(rows, 0) - first) / trend->step_hours] += cm_db_int(rows, 1);
    if (self->most_releases)
        figures->releases =
            names_of(db,
                     cm_db_query(db,
                                 "SELECT name FROM (SELECT release FROM group_releases WHERE grp = "
                                 "? AND count > 0 AND release"
                                 " ORDER BY release DESC LIMIT ?) CROSS JOIN releases ON id = "
                                 "release ORDER BY position, name",
                                 group, CM_INT(self->most_releases)),
                     self->selection->arena);
}

typedef struct {
    cm_str name;
    int64_t position;
} placed_release;

static int by_position(const void *left, const void *right) {
    const placed_release *a = left, *b = right;
    return a->position != b->position ? CM_COMPARE(a->position, b->position)
                                      : cm_str_compare(a->name, b->name);
}

// `known` keeps the releases that were read for other tasks.
static cm_names name_releases(const cm_figuring *self, const task *each, placed_release *known,
                              size_t count) {
    cm_db *db = self->selection->db;
    cm_arena *arena = self->selection->arena;
    CM_VEC(placed_release) latest = {0};
    for (size_t id = count - 1; id && (int64_t)latest.count < self->most_releases; id--) {
        if (!each->has_release[id])
            continue;
        sqlite3_stmt *rows =
            known[id].name.data
                ? NULL
                : cm_db_query(db, "SELECT name, position FROM releases WHERE id = ?", CM_INT(id));
        while (rows && cm_db_next(db, rows))
            known[id] = (placed_release){cm_db_text(rows, 0, arena), cm_db_int(rows, 1)};
        CM_ROWS_PUSH(arena, &latest, known[id]);
    }
    CM_VEC_SORT(&latest, by_position);
    cm_names names = {0};
    for (size_t i = 0; i < latest.count; i++)
        CM_ROWS_PUSH(arena, &names, latest.items[i].name);
    return names;
}

static void take_block(cm_figuring *self, cm_scan *scan, size_t release_count) {
    const cm_column *users = cm_scan_column(scan, CM_COLUMN_USER),
                    *times = cm_scan_column(scan, CM_COLUMN_TIME);
    const cm_column *releases =
        self->most_releases ? cm_scan_column(scan, CM_COLUMN_RELEASE) : NULL;
    uint32_t start = (uint32_t)self->span.start,
             step = (uint32_t)CM_MAX(self->span.step_hours * CM_HOUR, 1);
    for (size_t i = 0; i < scan->count; i++) {
        uint32_t time = cm_scan_number(scan, times, i),
                 at = time >= start ? (time - start) / step : UINT32_MAX;
        uint32_t release = releases ? cm_scan_number(scan, releases, i) : 0;
        for (uint32_t number = scan->numbers[i]; number;
             number = self->tasks.items[number - 1].whole) {
            task *each = &self->tasks.items[number - 1];
            cm_distinct_add(&each->users, le64toh(users->users[scan->places[i]]));
            each->first = CM_MIN(each->first, time);
            if (time >= each->last) {
                each->last = time;
                each->figures->latest_slot = cm_scan_slot(scan, i);
            }
            if (at < self->span.steps)
                each->figures->trend.counts[at]++;
            if (release < release_count)
                each->has_release[release] = true;
        }
    }
}

void cm_figuring_run(cm_figuring *self) {
    const cm_selection *selection = self->selection;
    size_t release_count =
        self->most_releases ? (size_t)cm_db_run(selection->db, "SELECT max(id) FROM releases") + 1
                            : 0;
    bool needs_scan = false;
    for (task *each = self->tasks.items; each != self->tasks.items + self->tasks.count; each++) {
        if (each->sums)
            read_sums(self, each);
        else
            each->has_release = CM_ARENA_NEW(selection->arena, bool, release_count);
        needs_scan |= !each->sums;
    }
    CM_SCOPED(cm_scan) scan = {selection->db, selection->by, .wanted = self->wanted};
    while (needs_scan && cm_scan_next(&scan))
        take_block(self, &scan, release_count);
    placed_release *known = CM_ARENA_NEW(selection->arena, placed_release, release_count);
    for (task *each = self->tasks.items; each != self->tasks.items + self->tasks.count; each++) {
        if (each->sums)
            continue;
        each->figures->users = cm_distinct_finish(&each->users);
        each->figures->first_seen = CM_MIN(each->first, each->last);
        each->figures->last_seen = each->last;
        if (release_count)
            each->figures->releases = name_releases(self, each, known, release_count);
    }
}

cm_trend cm_trend_span(const cm_selection *selection, int64_t most_steps, int64_t latest) {
    enum { MOST_HOURS = 366 * 24 };
    int64_t now = selection->now / CM_HOUR, since = selection->by.since, last = latest / CM_HOUR;
    int64_t hours = selection->filter.trend_hours;
    bool is_given = hours || since;
    if (!hours)
        hours = since ? CM_MAX(CM_MIN(now + 1 - since / CM_HOUR, MOST_HOURS), 1)
                      : CM_DEFAULT_TREND_HOURS;
    int64_t step = (hours + most_steps - 1) / most_steps, steps = (hours + step - 1) / step;
    int64_t end = (!is_given && last && last <= now - hours ? last : now) + 1;
    return (cm_trend){(end - steps * step) * CM_HOUR, step, steps, NULL};
}
