#include "groups/query/selection.h"

#include "base/intmap.h"
#include "groups/alerts/spikes.h"
#include "groups/query/lookup.h"
#include "groups/query/narrowing.h"

bool cm_selection_init(cm_selection *self, cm_db *db, const cm_filter *filter, cm_arena *arena,
                       cm_error *err) {
    *self = (cm_selection){db, arena, *filter, .now = cm_db_now()};
    self->filter.project = cm_lookup_project(db, filter->project, arena);
    self->entry_count = (size_t)cm_db_run(db, "SELECT max(id) FROM groups") + 1;
    self->entries = CM_ARENA_NEW(arena, cm_entry, self->entry_count);
    if (filter->is_for_page && !filter->status.size)
        self->filter.status = cm_str_of("active");
    return cm_filter_check(filter, err) &&
           cm_narrowing_init(&self->by, db, &self->filter, arena, err);
}

static cm_entry *entry_at(const cm_selection *self, int64_t id) {
    return &self->entries[(size_t)id < self->entry_count ? id : 0];
}

// A mark belongs to its release, so another release does not show it.
static cm_intmap releases_with_marks(const cm_selection *self) {
    cm_intmap shown = {0};
    sqlite3_stmt *rows = cm_db_query(
        self->db, "SELECT id FROM releases WHERE fresh_until > ?1 OR busiest_until > ?1",
        CM_INT(self->now));
    while (cm_db_next(self->db, rows))
        *cm_intmap_at(&shown, (uint64_t)cm_db_int(rows, 0)) =
            cm_narrowing_has_release(&self->by, cm_db_int(rows, 0));
    return shown;
}

static cm_group_type type_of(int64_t letter) {
    static const char letters[] = "vsrfu";
    const char *found = strchr(letters, (int)letter);
    return found && letter ? (cm_group_type)(CM_VARIANT + (found - letters)) : CM_NO_GROUP;
}

#define GROUP_COLUMNS                                                                              \
    "SELECT id, unicode(type), count, users, first_seen, last_seen, name, new_in, back_in, "       \
    "spiking_until FROM groups"

static void read_groups(cm_selection *self, sqlite3_stmt *rows) {
    CM_SCOPED(cm_intmap) shown = releases_with_marks(self);
    while (cm_db_next(self->db, rows)) {
        int64_t id = cm_db_int(rows, 0);
        cm_entry *entry = entry_at(self, id);
        *entry = (cm_entry){(uint8_t)type_of(cm_db_int(rows, 1)),
                            .first_seen = (uint32_t)cm_db_int(rows, 4),
                            .last_seen = (uint32_t)cm_db_int(rows, 5),
                            .stored_count = cm_db_int(rows, 2), .stored_users = cm_db_int(rows, 3)};
        if (entry->type == CM_VARIANT)
            continue;
        cm_str name = cm_str_head(cm_db_bytes(rows, 6), sizeof entry->name_order);
        if (name.size)
            memcpy(&entry->name_order, name.data, name.size);
        entry->name_order = be64toh(entry->name_order);
        entry->is_new = cm_intmap_get(&shown, (uint64_t)cm_db_int(rows, 7));
        entry->is_back = cm_intmap_get(&shown, (uint64_t)cm_db_int(rows, 8));
        entry->is_spiking = cm_db_int(rows, 9) > self->now;
        CM_ROWS_PUSH(self->arena, &self->groups, (uint32_t)id);
    }
}

static bool has_status(cm_str wanted, cm_status status) {
    if (!wanted.size || cm_str_is(wanted, "all"))
        return true;
    return cm_str_is(wanted, "active") ? status <= CM_STATUS_REGRESSED
                                       : cm_status_of(wanted) == status;
}

// Failures have no status, and are left whatever it is.
static void read_variants(cm_selection *self, sqlite3_stmt *rows, cm_str status) {
    while (cm_db_next(self->db, rows)) {
        int64_t id = cm_db_int(rows, 0);
        cm_entry *variant = entry_at(self, id);
        if (!variant->type)
            continue;
        variant->signature = (uint32_t)(entry_at(self, cm_db_int(rows, 1)) - self->entries);
        variant->family = (uint32_t)(entry_at(self, cm_db_int(rows, 2)) - self->entries);
        variant->count = variant->stored_count;
        if (cm_entry_is_failure(self, variant) ||
            has_status(status, self->entries[variant->family].status))
            CM_ROWS_PUSH(self->arena, &self->variants, (uint32_t)id);
    }
}

void cm_selection_load(cm_selection *self) {
    const cm_filter *filter = &self->filter;
    cm_db *db = self->db;
    read_groups(self, cm_db_query(db,
                                  GROUP_COLUMNS " NOT INDEXED WHERE count > 0 AND (?1 = '' OR "
                                                "project = ?1) AND (?2 = 'all' OR kind = ?2)",
                                  CM_TEXT(filter->project),
                                  CM_TEXT(cm_str_or(filter->kind, cm_str_of("crash")))));
    sqlite3_stmt *rows = cm_db_query(db, "SELECT id, status FROM triage t CROSS JOIN groups g ON "
                                         "(name, g.project, type) = (family, t.project, 'family')"
                                         " WHERE status <> 'open'");
    while (cm_db_next(db, rows))
        entry_at(self, cm_db_int(rows, 0))->status = (uint8_t)cm_status_of(cm_db_bytes(rows, 1));
    read_variants(self, cm_db_query(db, "SELECT id, signature, family FROM variants"),
                  filter->status);
}

void cm_selection_load_group(cm_selection *self, int64_t group) {
#define OWN " FROM variants WHERE signature = ?1 OR family = ?1"
    read_groups(self, cm_db_query(self->db,
                                  GROUP_COLUMNS " WHERE count > 0 AND id IN (SELECT id" OWN
                                                " UNION SELECT signature" OWN
                                                " UNION SELECT family" OWN ")",
                                  CM_INT(group)));
    read_variants(self, cm_db_query(self->db, "SELECT id, signature, family" OWN, CM_INT(group)),
                  (cm_str){0});
#undef OWN
}

int cm_part_largest_first(const void *left, const void *right) {
    const cm_part *a = left, *b = right;
    return a->count != b->count ? CM_COMPARE(b->count, a->count) : CM_COMPARE(a->id, b->id);
}

cm_wanted cm_selection_wanted(const cm_selection *self) {
    cm_wanted wanted = {CM_ARENA_NEW(self->arena, uint32_t, self->entry_count), self->entry_count};
    for (size_t i = 0; i < self->variants.count; i++)
        wanted.numbers[self->variants.items[i]] = self->variants.items[i];
    return wanted;
}

static void note_times(cm_selection *self, cm_scan *scan) {
    const cm_column *times = cm_scan_column(scan, CM_COLUMN_TIME);
    for (size_t i = 0; i < scan->count; i++) {
        cm_entry *variant = &self->entries[scan->numbers[i]];
        variant->first_seen = CM_MIN(variant->first_seen, cm_scan_number(scan, times, i));
        variant->last_seen = CM_MAX(variant->last_seen, cm_scan_number(scan, times, i));
    }
}

void cm_selection_count(cm_selection *self) {
    if (!cm_narrows(&self->by))
        return;
    uint32_t *counts = CM_ARENA_NEW(self->arena, uint32_t, self->entry_count);
    for (size_t i = 0; i < self->variants.count; i++) {
        self->entries[self->variants.items[i]].first_seen = UINT32_MAX;
        self->entries[self->variants.items[i]].last_seen = 0;
    }
    CM_SCOPED(cm_scan) scan = {self->db, self->by, .wanted = cm_selection_wanted(self)};
    while (cm_scan_next(&scan)) {
        for (size_t i = 0; i < scan.count; i++)
            counts[scan.numbers[i]]++;
        if (cm_str_ends(self->filter.sort, "_seen"))
            note_times(self, &scan);
    }
    bool *has_any = CM_ARENA_NEW(self->arena, bool, self->entry_count);
    for (size_t i = 0; i < self->variants.count; i++) {
        uint32_t id = self->variants.items[i];
        self->entries[id].count = counts[id];
        has_any[id] = counts[id] > 0;
    }
    cm_selection_keep(self, has_any);
}

void cm_selection_keep(cm_selection *self, const bool *is_kept) {
    size_t kept = 0;
    for (size_t i = 0; i < self->variants.count; i++)
        if (is_kept[self->variants.items[i]])
            self->variants.items[kept++] = self->variants.items[i];
    self->variants.count = kept;
}

void cm_selection_keep_family(cm_selection *selection) {
    const cm_filter *filter = &selection->filter;
    if (!filter->family.size)
        return;
    int64_t family = cm_lookup_family(selection->db, filter->project, filter->family, filter->kind);
    bool *is_kept = CM_ARENA_NEW(selection->arena, bool, selection->entry_count);
    for (size_t i = 0; family && i < selection->variants.count; i++)
        is_kept[selection->variants.items[i]] =
            selection->entries[selection->variants.items[i]].family == family;
    cm_selection_keep(selection, is_kept);
}

static void add_to(cm_entry *group, const cm_entry *variant) {
    group->first_seen =
        group->count ? CM_MIN(group->first_seen, variant->first_seen) : variant->first_seen;
    group->last_seen =
        group->count ? CM_MAX(group->last_seen, variant->last_seen) : variant->last_seen;
    group->count += variant->count;
}

// A spike in one release or on one device is none in the others. It is judged as the marks judge
// it, by the crashes that match, however long ago.
static void confirm_spikes(cm_selection *self, bool of_families) {
    CM_SCOPED(cm_scan)
    scan = {self->db, self->by, .wanted = cm_wanted_create(self->db, self->arena)};
    CM_VEC(uint32_t) spiking = {0};
    for (size_t i = 0; i < self->groups.count; i++) {
        uint32_t id = self->groups.items[i];
        const cm_entry *group = &self->entries[id];
        if (!group->is_spiking || !group->count || (group->type >= CM_FAMILY) != of_families)
            continue;
        CM_ROWS_PUSH(self->arena, &spiking, id);
        for (uint32_t variant = 0; (variant = cm_selection_next(self, id, variant));)
            scan.wanted.numbers[variant] = (uint32_t)spiking.count;
    }
    if (!spiking.count)
        return;
    cm_spike_hours *hours = CM_ARENA_NEW(self->arena, cm_spike_hours, spiking.count + 1);
    int64_t first_hour = cm_spike_first_hour(self->now);
    scan.by.since = first_hour * CM_HOUR;
    while (cm_scan_next(&scan)) {
        const cm_column *times = cm_scan_column(&scan, CM_COLUMN_TIME);
        for (size_t i = 0; i < scan.count; i++) {
            int64_t hour = cm_scan_number(&scan, times, i) / CM_HOUR - first_hour;
            if (hour < CM_SPIKE_HOURS)
                hours[scan.numbers[i]].counts[hour]++;
        }
    }
    const cm_spike_rule rule = cm_spike_rule_load(self->db);
    for (size_t i = 0; i < spiking.count; i++)
        self->entries[spiking.items[i]].is_spiking =
            cm_spike_find(self->db, spiking.items[i], &hours[i + 1], rule, self->now).until >
            self->now;
}

void cm_selection_sum(cm_selection *self) {
    for (size_t i = self->variants.count; i--;) {
        uint32_t id = self->variants.items[i];
        cm_entry *variant = &self->entries[id], *signature = &self->entries[variant->signature],
                 *family = &self->entries[variant->family];
        add_to(signature, variant);
        variant->next_in_signature = signature->next_in_signature;
        signature->next_in_signature = id;
        if (!variant->family)
            continue;
        add_to(family, variant);
        variant->next_in_family = family->next_in_family;
        family->next_in_family = id;
    }
    if (self->by.release_count || self->by.tag_count) {
        confirm_spikes(self, true);
        if (!self->filter.folds || !self->filter.is_for_page)
            confirm_spikes(self, false);
    }
}
