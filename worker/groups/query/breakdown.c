#include "groups/query/breakdown.h"

#include <math.h>

enum { OTHERS = 1, OWN = 2, NUMBERS = CM_OTHER_VALUE + 1 };
enum { MOST_RELEASES = 200, VALUES_OF_A_KEY = 8, MOST_CAUSES = 10 };

typedef struct {
    uint32_t own, all;
} pair;

typedef struct {
    uint32_t own, all, first, last;
} release_count;

typedef struct {
    const cm_selection *selection;
    cm_breakdown result;
    release_count *releases;
    size_t release_ids;
    pair *tags[CM_COLUMN_COUNT]; // NULL for a column that is not in use.
    cm_recent_crashes own, others;
} counter;

static cm_wanted want_project(const cm_selection *selection, int64_t group) {
    cm_wanted wanted = cm_wanted_create(selection->db, selection->arena);
    sqlite3_stmt *rows =
        cm_db_query(selection->db,
                    "SELECT v.id FROM groups own CROSS JOIN groups f INDEXED BY groups_by_head ON "
                    "(f.project, f.type, f.kind) = (own.project, 'family', own.kind)"
                    " CROSS JOIN variants v ON family = f.id WHERE own.id = ?",
                    CM_INT(group));
    while (cm_db_next(selection->db, rows))
        wanted.numbers[cm_db_int(rows, 0)] = OTHERS;
    for (size_t i = 0; i < selection->variants.count; i++)
        wanted.numbers[selection->variants.items[i]] = OWN;
    return wanted;
}

static void count_releases(counter *self, cm_scan *scan, const uint16_t *own, size_t own_count) {
    const cm_column *releases = cm_scan_column(scan, CM_COLUMN_RELEASE);
    const cm_column *times = own_count ? cm_scan_column(scan, CM_COLUMN_TIME) : NULL;
    for (size_t i = 0; i < scan->count; i++)
        self->releases[CM_MIN(cm_scan_number(scan, releases, i), self->release_ids - 1)].all++;
    for (size_t i = 0; i < own_count; i++) {
        release_count *each =
            &self->releases[CM_MIN(cm_scan_number(scan, releases, own[i]), self->release_ids - 1)];
        uint32_t time = cm_scan_number(scan, times, own[i]);
        each->first = each->own++ ? CM_MIN(each->first, time) : time;
        each->last = CM_MAX(each->last, time);
    }
}

static void count_block(counter *self, cm_scan *scan) {
    uint16_t own[CM_BLOCK_SLOTS];
    size_t own_count = 0;
    for (size_t i = 0; i < scan->count; i++) {
        own[own_count] = (uint16_t)i;
        own_count += scan->numbers[i] == OWN;
    }
    for (size_t i = own_count - CM_MIN(own_count, CM_COMPARED_CRASHES); i < own_count; i++)
        cm_recent_crashes_note(&self->own, cm_scan_slot(scan, own[i]));
    for (size_t i = 0; i < scan->count; i += 1 + (scan->count - own_count) / CM_COMPARED_CRASHES)
        if (scan->numbers[i] != OWN)
            cm_recent_crashes_note(&self->others, cm_scan_slot(scan, i));
    self->result.count += (int64_t)own_count;
    self->result.all += (int64_t)scan->count;
    count_releases(self, scan, own, own_count);
    for (int column = CM_COLUMN_CAUSE; column < CM_COLUMN_COUNT; column++) {
        pair *counts = self->tags[column];
        if (!counts || (column == CM_COLUMN_CAUSE && !own_count))
            continue;
        const cm_column *values = cm_scan_column(scan, column);
        for (size_t i = 0; column != CM_COLUMN_CAUSE && i < scan->count; i++)
            counts[cm_scan_tag(scan, values, i)].all++;
        for (size_t i = 0; i < own_count; i++)
            counts[cm_scan_tag(scan, values, own[i])].own++;
    }
}

static int newest_first(const void *left, const void *right) {
    return CM_COMPARE(((const cm_group_release *)right)->position,
                      ((const cm_group_release *)left)->position);
}

static void list_releases(counter *self) {
    cm_db *db = self->selection->db;
    for (size_t id = self->release_ids; id-- && self->result.releases.count < MOST_RELEASES;) {
        const release_count *each = &self->releases[id];
        if (!each->own)
            continue;
        cm_group_release row = {{0}, each->own, each->first, each->last, each->all, INT64_MIN};
        sqlite3_stmt *rows =
            cm_db_query(db, "SELECT name, position FROM releases WHERE id = ?", CM_INT(id));
        while (cm_db_next(db, rows)) {
            row.name = cm_db_text(rows, 0, self->selection->arena);
            row.position = cm_db_int(rows, 1);
        }
        CM_ROWS_PUSH(self->selection->arena, &self->result.releases, row);
    }
    CM_VEC_SORT(&self->result.releases, newest_first);
}

// It is at least twice as common as in the project's other crashes, by a fifth of all, and that is
// unlikely to be chance.
static bool stands_out(const cm_breakdown *all, pair counts) {
    double own = (double)all->count, others = (double)(all->all - all->count);
    if (counts.own < 3 || others < 1)
        return false;
    double here = counts.own / own, elsewhere = (counts.all - counts.own) / others,
           overall = counts.all / (own + others);
    double chance = sqrt(overall * (1 - overall) * (1 / own + 1 / others));
    return here >= 2 * elsewhere && here - elsewhere >= CM_MAX(0.2, 3 * chance);
}

static cm_parts commonest_of(const counter *self, int column) {
    cm_parts values = {0};
    for (uint32_t number = 1; number < CM_OTHER_VALUE; number++)
        if (self->tags[column][number].own)
            CM_ROWS_PUSH(self->selection->arena, &values,
                         (cm_part){number, self->tags[column][number].own});
    CM_VEC_SORT(&values, cm_part_largest_first);
    return values;
}

static cm_str value_of(const cm_selection *selection, int column, uint32_t number) {
    sqlite3_stmt *rows =
        cm_db_query(selection->db, "SELECT value FROM tag_values WHERE col = ? AND number = ?",
                    CM_INT(column), CM_INT(number));
    return cm_db_first_text(selection->db, rows, selection->arena);
}

static void list_tags(counter *self, int column, cm_str key) {
    cm_parts values = commonest_of(self, column);
    for (size_t i = 0; i < CM_MIN(values.count, VALUES_OF_A_KEY); i++) {
        pair counts = self->tags[column][values.items[i].id];
        CM_ROWS_PUSH(self->selection->arena, &self->result.tags,
                     (cm_tag_share){key, value_of(self->selection, column, values.items[i].id),
                                    counts.own, counts.all, stands_out(&self->result, counts)});
    }
}

static void list_causes(counter *self) {
    cm_parts values = commonest_of(self, CM_COLUMN_CAUSE);
    for (size_t i = 0; i < CM_MIN(values.count, MOST_CAUSES); i++) {
        cm_str message = value_of(self->selection, CM_COLUMN_CAUSE, values.items[i].id),
               reason = cm_str_cut(&message, "\n");
        CM_ROWS_PUSH(self->selection->arena, &self->result.causes,
                     (cm_cause){reason, message, values.items[i].count});
    }
}

cm_breakdown cm_breakdown_of(const cm_selection *selection, int64_t group) {
    cm_db *db = selection->db;
    cm_arena *arena = selection->arena;
    counter self = {selection,
                    .release_ids = (size_t)cm_db_run(db, "SELECT max(id) FROM releases") + 1};
    self.releases = CM_ARENA_NEW(arena, release_count, self.release_ids);
    self.tags[CM_COLUMN_CAUSE] = CM_ARENA_NEW(arena, pair, NUMBERS);
    cm_str keys[CM_COLUMN_COUNT] = {0};
    // A key with too many values, such as a request's id, says nothing of a family.
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT id, name FROM tag_keys WHERE id < ? AND NOT EXISTS "
                                     "(SELECT 1 FROM tag_values WHERE col = id AND number = ?)",
                                     CM_INT(CM_COLUMN_COUNT), CM_INT(CM_OTHER_VALUE));
    while (cm_db_next(db, rows)) {
        keys[cm_db_int(rows, 0)] = cm_db_text(rows, 1, arena);
        self.tags[cm_db_int(rows, 0)] = CM_ARENA_NEW(arena, pair, NUMBERS);
    }
    CM_SCOPED(cm_scan) scan = {db, selection->by, .wanted = want_project(selection, group)};
    while (cm_scan_next(&scan))
        count_block(&self, &scan);
    list_releases(&self);
    list_causes(&self);
    self.result.steps = cm_steps_compare(db, &self.own, &self.others, arena);
    for (int column = CM_COLUMN_FIRST_KEY; column < CM_COLUMN_COUNT; column++)
        if (self.tags[column])
            list_tags(&self, column, keys[column]);
    return self.result;
}
