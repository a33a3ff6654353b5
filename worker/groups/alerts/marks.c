#include "groups/alerts/marks.h"

#include "groups/alerts/regrouped.h"
#include "groups/db/releases.h"
#include "groups/families/families.h"

enum {
    USUAL_HOURS = 24,
    SPIKE_PAUSE = 6 * CM_HOUR, // A spike that returns sooner is the same spike.
    QUIET_SHARE = 10,
    NEWS_DAYS = 7,
};

typedef struct {
    int64_t id, new_in, back_in, spiking_until, known_since;
    bool is_regrouped, is_family, is_unresolved; // Otherwise it is a signature.
} group;

typedef struct {
    cm_db *db;
    const cm_mark_settings *settings;
    int64_t now;
} marker;

// A release is quiet for a group only if it had crashes enough for the group to show up. Nor can a
// group be back in a release, such as a beta, that was out before the quiet ones.
static void place_among_releases(const marker *self, group *each) {
    sqlite3_stmt *rows = cm_db_query(
        self->db,
        "SELECT id, position, releases.count, project, arrived_at FROM group_releases"
        " CROSS JOIN releases ON id = release WHERE grp = ? AND position > 0 ORDER BY position",
        CM_INT(each->id));
    each->new_in = each->back_in = 0;
    for (int64_t before = 0, crashes_before = 0; cm_db_next(self->db, rows);) {
        int64_t position = cm_db_int(rows, 1);
        int64_t between =
            position == before + 1
                ? 0
                : cm_db_run(self->db,
                            "SELECT sum(count) FROM releases WHERE project = ? AND position > ? "
                            "AND position < ? AND arrived_at <= ?",
                            CM_TEXT(cm_db_bytes(rows, 3)), CM_INT(before), CM_INT(position),
                            CM_INT(before ? cm_db_int(rows, 4) + CM_HOUR : INT64_MAX));
        if (between && !before)
            each->new_in = cm_db_int(rows, 0);
        else if (between && between * QUIET_SHARE >= crashes_before)
            each->back_in = cm_db_int(rows, 0);
        before = position;
        crashes_before = cm_db_int(rows, 2);
    }
}

static int64_t crashes_between(const marker *self, const group *each, int64_t first, int64_t last) {
    return cm_db_run(self->db,
                     "SELECT sum(count) FROM hours WHERE grp = ? AND hour BETWEEN ? AND ?",
                     CM_INT(each->id), CM_INT(first), CM_INT(last));
}

static bool spikes_in(const marker *self, const group *each, int64_t hour) {
    int64_t count = crashes_between(self, each, hour, hour);
    if (count < (int64_t)self->settings->spike_least)
        return false;
    // What is usual is not known for the hours before the project's first crash.
    int64_t start = cm_db_run(
        self->db,
        "SELECT ifnull((SELECT ?2 FROM groups WHERE project = own.project AND known_since <= ?2),"
        " (SELECT min(known_since) FROM groups WHERE project = own.project))"
        " FROM groups own WHERE id = ?1",
        CM_INT(each->id), CM_INT((hour - USUAL_HOURS) * CM_HOUR));
    int64_t hours = (hour * CM_HOUR - start) / CM_HOUR;
    return hours > 0 && count * hours >= (int64_t)self->settings->spike_factor *
                                             crashes_between(self, each, hour - hours, hour - 1);
}

// An unresolved id belongs to one build, so releases say nothing of it. It is news unless it ended
// long before its project's latest crash, as in a history that is imported.
static bool is_news(const marker *self, const group *each) {
    return cm_db_run(self->db,
                     "SELECT last_seen > ?2 - ?3 OR NOT EXISTS (SELECT 1 FROM groups WHERE project"
                     " = own.project AND last_seen > own.last_seen + ?3) FROM groups own"
                     " WHERE id = ?1",
                     CM_INT(each->id), CM_INT(self->now), CM_INT(NEWS_DAYS * CM_DAY));
}

static void raise_alerts(const marker *self, const group *each, bool starts_spike) {
    if (each->is_unresolved) {
        bool has_told = !each->is_regrouped && is_news(self, each) &&
                        cm_alerts_raise(self->db, self->settings, each->id, "unresolved", 0);
        if (starts_spike && !has_told)
            cm_alerts_raise(self->db, self->settings, each->id, "unresolved", self->now);
    } else if (each->is_family) {
        if (each->new_in)
            cm_alerts_raise(self->db, self->settings, each->id, "new", each->new_in);
        if (each->back_in)
            cm_alerts_raise(self->db, self->settings, each->id, "back", each->back_in);
        if (starts_spike)
            cm_alerts_raise(self->db, self->settings, each->id, "spiking", self->now);
    }
}

static void mark(const marker *self, const group *was) {
    group now = *was;
    if (!now.is_unresolved)
        place_among_releases(self, &now);
    int64_t hour = self->now / CM_HOUR;
    int64_t spike_hour = spikes_in(self, was, hour)       ? hour
                         : spikes_in(self, was, hour - 1) ? hour - 1
                                                          : 0;
    bool is_young = was->known_since > self->now - (USUAL_HOURS + 1) * CM_HOUR;
    bool starts_spike = spike_hour && was->spiking_until + SPIKE_PAUSE < self->now;
    if (!now.is_regrouped && !now.is_unresolved &&
        ((now.new_in && now.new_in != was->new_in) || (starts_spike && is_young)))
        now.is_regrouped = now.is_family ? cm_family_is_regrouped(self->db, now.id)
                                         : cm_signature_is_regrouped(self->db, now.id);
    if (now.is_regrouped)
        now.new_in = 0;
    if (now.is_regrouped && is_young)
        spike_hour = 0;
    now.spiking_until =
        spike_hour ? (spike_hour + 2) * CM_HOUR : CM_MIN(was->spiking_until, self->now);
    cm_db_run(self->db,
              "UPDATE groups SET new_in = ?, back_in = ?, spiking_until = ?, is_regrouped = ?,"
              " is_stale = 0 WHERE id = ?",
              CM_INT(now.new_in), CM_INT(now.back_in), CM_INT(now.spiking_until),
              CM_INT(now.is_regrouped), CM_INT(now.id));
    raise_alerts(self, &now, spike_hour && starts_spike);
}

bool cm_marks_update(cm_db *db, const cm_mark_settings *settings, cm_error *err) {
    if (!cm_db_run(db, "SELECT EXISTS (SELECT 1 FROM groups WHERE is_stale)"
                       " OR EXISTS (SELECT 1 FROM stale_functions)"))
        return cm_db_check(db, err);
    cm_db_begin(db);
    cm_families_arrange(db);
    cm_releases_arrange(db);
    const marker self = {db, settings, cm_db_now()};
    CM_SCOPED(cm_arena) arena = {0};
    CM_VEC(group) stale = {0};
    cm_db_run(db, "UPDATE groups SET is_stale = 0, new_in = 0, back_in = 0"
                  " WHERE is_stale AND count = 0");
    // Signatures come first, because an alert shows the marks of one.
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT id, new_in, back_in, spiking_until, known_since, is_regrouped, type = 'family',"
            " type = 'unresolved' FROM groups WHERE is_stale ORDER BY type <> 'signature', id");
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(&arena, &stale,
                     (group){cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_int(rows, 2),
                             cm_db_int(rows, 3), cm_db_int(rows, 4), cm_db_int(rows, 5) != 0,
                             cm_db_int(rows, 6) != 0, cm_db_int(rows, 7) != 0});
    for (size_t i = 0; i < stale.count; i++)
        mark(&self, &stale.items[i]);
    return cm_db_commit(db, err);
}
