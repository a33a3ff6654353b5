#include "groups/alerts/marks.h"

#include "groups/alerts/regrouped.h"
#include "groups/alerts/release_marks.h"
#include "groups/db/releases.h"
#include "groups/families/families.h"
#include "groups/triage/follow_up.h"

enum {
    SPIKE_PAUSE = 6 * CM_HOUR, // A spike that returns sooner is the same spike.
    NEWS_DAYS = 7,
};

typedef struct {
    int64_t id, new_in, back_in, spiking_until, known_since;
    bool is_regrouped, is_announced;
    bool is_family, is_unresolved; // Otherwise it is a signature.
} group;

typedef struct {
    cm_db *db;
    const cm_mark_settings *settings;
    int64_t now;
    cm_release_order releases;
    bool has_triage, has_inherited;
} marker;

static void marker_deinit(marker *self) { cm_release_order_deinit(&self->releases); }

// An unresolved id belongs to one build, so releases say nothing of it. It is news unless it ended
// long before its project's latest crash, as in a history that is imported.
static bool is_news(const marker *self, const group *each) {
    return cm_db_run(self->db,
                     "SELECT last_seen > ?2 - ?3 OR NOT EXISTS (SELECT 1 FROM groups WHERE project"
                     " = own.project AND last_seen > own.last_seen + ?3) FROM groups own"
                     " WHERE id = ?1",
                     CM_INT(each->id), CM_INT(self->now), CM_INT(NEWS_DAYS * CM_DAY));
}

static bool is_young(const marker *self, const group *each) {
    return each->known_since > self->now - (CM_USUAL_HOURS + 1) * CM_HOUR;
}

// With no earlier release to compare with, a family is news by its age: in a project's first
// release or on its first day, and where crashes name no release.
static bool is_among_first(const marker *self, const group *each, cm_release_marks releases) {
    if (each->is_announced || !each->is_family || !is_young(self, each))
        return false;
    return cm_db_run(self->db,
                     "SELECT NOT EXISTS (SELECT 1 FROM variants CROSS JOIN groups p ON p.id = "
                     "place WHERE family = ?1 AND is_announced)"
                     " AND ((SELECT known_since > ?2 - ?3 FROM projects WHERE name = (SELECT "
                     "project FROM groups WHERE id = ?1))"
                     " OR NOT EXISTS (SELECT 1 FROM group_releases WHERE grp = ?1 AND release)"
                     " OR (SELECT current_until > ?2 FROM releases WHERE id = ?4))",
                     CM_INT(each->id), CM_INT(self->now), CM_INT(CM_DAY), CM_INT(releases.first));
}

static void raise_alerts(const marker *self, const group *each, bool is_first, bool starts_spike) {
    if (each->is_unresolved) {
        bool has_told = !each->is_regrouped && is_news(self, each) &&
                        cm_alerts_raise(self->db, self->settings, each->id, "unresolved", 0);
        if (starts_spike && !has_told)
            cm_alerts_raise(self->db, self->settings, each->id, "unresolved", self->now);
    } else if (each->is_family) {
        bool has_told = each->new_in &&
                        cm_alerts_raise(self->db, self->settings, each->id, "new", each->new_in);
        if (is_first && !has_told && !each->is_regrouped)
            cm_alerts_raise(self->db, self->settings, each->id, "new", 0);
        if (each->back_in)
            cm_alerts_raise(self->db, self->settings, each->id, "back", each->back_in);
        if (starts_spike)
            cm_alerts_raise(self->db, self->settings, each->id, "spiking", self->now);
    }
}

static void judge_regrouping(marker *self, group *each) {
    if (!each->is_regrouped)
        each->is_regrouped = each->is_family ? cm_family_is_regrouped(self->db, each->id)
                                             : cm_signature_is_regrouped(self->db, each->id);
    if (each->is_regrouped && each->is_family && !each->is_announced && self->has_triage)
        self->has_inherited |=
            cm_follow_up_regrouped(self->db, each->id, cm_family_source(self->db, each->id));
}

static void mark(marker *self, const group *was) {
    group now = *was;
    cm_release_marks releases = now.is_unresolved
                                    ? (cm_release_marks){0}
                                    : cm_release_marks_of(&self->releases, self->db, now.id);
    now.new_in = releases.new_in;
    now.back_in = releases.back_in;
    cm_spike spike = cm_spike_of_group(self->db, now.id, self->settings->spike, self->now);
    bool starts_spike = spike.until && was->spiking_until + SPIKE_PAUSE < self->now;
    bool is_first = is_among_first(self, was, releases);
    bool may_inherit = self->has_triage && now.is_family && !now.is_announced;
    if (!now.is_unresolved &&
        (is_first || may_inherit || (now.new_in && now.new_in != was->new_in) ||
         (starts_spike && is_young(self, was))))
        judge_regrouping(self, &now);
    if (now.is_regrouped)
        now.new_in = 0;
    if (now.is_regrouped && is_young(self, was))
        spike = (cm_spike){0};
    cm_db_run(self->db,
              "UPDATE groups SET new_in = ?, back_in = ?, spiking_since = ?, spiking_until = ?, "
              "is_regrouped = ?,"
              " is_announced = 1, is_stale = 0 WHERE id = ?",
              CM_INT(now.new_in), CM_INT(now.back_in), CM_INT(spike.since),
              CM_INT(spike.until ? spike.until : CM_MIN(was->spiking_until, self->now)),
              CM_INT(now.is_regrouped), CM_INT(now.id));
    // Its first crashes may not be typical of it, so each hour that it lasts has a say.
    if (spike.until > was->spiking_until && (now.is_family || now.is_unresolved))
        cm_spike_keep_sample(self->db, now.id, spike.since);
    raise_alerts(self, &now, is_first, spike.until && starts_spike);
}

static void mark_stale_groups(marker *self) {
    cm_db *db = self->db;
    CM_SCOPED(cm_arena) arena = {0};
    CM_VEC(group) stale = {0};
    cm_db_run(db, "UPDATE groups SET is_stale = 0, new_in = 0, back_in = 0"
                  " WHERE is_stale AND count = 0");
    // Signatures come first, because an alert shows the marks of one.
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT id, new_in, back_in, spiking_until, known_since, is_regrouped, is_announced, "
            "type = 'family',"
            " type = 'unresolved' FROM groups WHERE is_stale ORDER BY type <> 'signature', id");
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(&arena, &stale,
                     (group){cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_int(rows, 2),
                             cm_db_int(rows, 3), cm_db_int(rows, 4), cm_db_int(rows, 5) != 0,
                             cm_db_int(rows, 6) != 0, cm_db_int(rows, 7) != 0,
                             cm_db_int(rows, 8) != 0});
    for (size_t i = 0; i < stale.count; i++)
        mark(self, &stale.items[i]);
}

static void reopen_failed_fixes(const marker *self) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_regressions all = cm_follow_up_fixes(self->db, &arena);
    for (size_t i = 0; i < all.count; i++)
        cm_alerts_raise_regressed(self->db, self->settings, all.items[i].family,
                                  all.items[i].release);
}

bool cm_marks_update(cm_db *db, const cm_mark_settings *settings, cm_error *err) {
    if (!cm_db_run(db, "SELECT EXISTS (SELECT 1 FROM groups WHERE is_stale)"
                       " OR EXISTS (SELECT 1 FROM stale_functions)"))
        return cm_db_check(db, err);
    cm_db_begin(db);
    cm_db_run(db, "UPDATE state SET spike_least = ?, spike_factor = ?",
              CM_INT(settings->spike.least), CM_INT(settings->spike.factor));
    cm_families_arrange(db);
    if (cm_follow_up_takeovers(db))
        cm_families_arrange(db);
    cm_releases_arrange(db);
    CM_SCOPED(marker)
    self = {db, settings, cm_db_now(), .has_triage = cm_db_run(db, "SELECT 1 FROM triage LIMIT 1")};
    mark_stale_groups(&self);
    if (self.has_inherited) {
        cm_families_arrange(db);
        mark_stale_groups(&self);
    }
    reopen_failed_fixes(&self);
    return cm_db_commit(db, err);
}
