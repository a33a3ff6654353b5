#include "groups/triage/changes.h"

#include "groups/db/upkeep.h"
#include "groups/families/families.h"
#include "groups/families/moves.h"
#include "groups/query/lookup.h"
#include "http/client.h"

enum { LONGEST_NOTE = 10000, LONGEST_VALUE = 2000, LONGEST_TITLE = 100 };

const char *const cm_field_names[CM_FIELD_COUNT] = {"status", "fixed_in", "link",
                                                    "note",   "assignee", "merge_into"};

typedef struct {
    cm_db *db;
    cm_arena arena;
    cm_str who, project, kind, family;
    int64_t id;
} editor;

static void editor_deinit(editor *self) { cm_arena_deinit(&self->arena); }

static bool check_values(const cm_str *values, cm_error *err) {
    for (cm_field each = 0; each < CM_FIELD_COUNT; each++) {
        size_t most = each == CM_FIELD_NOTE ? LONGEST_NOTE : LONGEST_VALUE;
        if (values[each].size > most)
            return cm_fail(err, CM_USAGE, "%s is longer than the limit of %zu bytes",
                           cm_field_names[each], most);
    }
    cm_str status = values[CM_FIELD_STATUS];
    if (status.data && !cm_str_is(status, "open") && !cm_str_is(status, "fixed") &&
        !cm_str_is(status, "ignored"))
        return cm_fail(err, CM_USAGE, "status takes one of: open, fixed, ignored");
    if (status.data && values[CM_FIELD_FIXED_IN].size && !cm_str_is(status, "fixed"))
        return cm_fail(err, CM_USAGE, "fixed_in goes only with the status fixed");
    return !values[CM_FIELD_LINK].size || cm_url_is_web(values[CM_FIELD_LINK]) ||
           cm_fail(err, CM_USAGE, "link takes an http:// or https:// URL");
}

static bool find_family(editor *self, cm_str project, cm_str name, cm_error *err) {
    self->id = cm_lookup_family(self->db, cm_lookup_project(self->db, project, &self->arena), name,
                                (cm_str){0});
    sqlite3_stmt *rows = cm_db_query(
        self->db, "SELECT project, kind, name FROM groups WHERE id = ?", CM_INT(self->id));
    while (cm_db_next(self->db, rows)) {
        self->project = cm_db_text(rows, 0, &self->arena);
        self->kind = cm_db_text(rows, 1, &self->arena);
        self->family = cm_db_text(rows, 2, &self->arena);
    }
    return self->id ||
           cm_fail(err, CM_NOT_FOUND, "there is no family %.*s in that project", CM_STR_ARG(name));
}

static void record(editor *self, cm_str family, const char *field, cm_str value) {
    cm_db_run(self->db, "INSERT OR IGNORE INTO triage(project, family) VALUES(?, ?)",
              CM_TEXT(self->project), CM_TEXT(family));
    cm_history_add(self->db, self->project, family,
                   (cm_history_entry){0, self->who, cm_str_of(field), value});
}

static void set_target(editor *self, cm_str family, cm_str target) {
    record(self, family, "merge_into", target);
    cm_db_run(self->db,
              "UPDATE triage SET merge_into = nullif(?, '') WHERE project = ? AND family = ?",
              CM_TEXT(target), CM_TEXT(self->project), CM_TEXT(family));
}

static bool merge(editor *self, cm_str into, cm_error *err) {
    CM_SCOPED(editor) target = {.db = self->db};
    if (!find_family(&target, self->project, into, err) ||
        !cm_str_equal(target.project, self->project))
        return cm_fail(err, CM_USAGE, "merge_into names no family of this project");
    if (target.id == self->id)
        return cm_fail(err, CM_USAGE, "those are one family already");
    if (!cm_str_equal(target.kind, self->kind))
        return cm_fail(err, CM_USAGE,
                       "a family of the kind %s cannot be merged into one of the kind %s",
                       self->kind.data, target.kind.data);
    set_target(self, self->family, target.family);
    record(self, target.family, "merged", self->family);
    return true;
}

// `name` is the id that was merged, and `self` the family that it went into.
static void unmerge(editor *self, cm_str name) {
    int64_t place = cm_db_run(
        self->db,
        "SELECT id FROM triage CROSS JOIN groups USING (project) WHERE (project, family) = (?1, ?2)"
        " AND merge_into IS NOT NULL AND (name, type, kind) = (?2, 'family', ?3)",
        CM_TEXT(self->project), CM_TEXT(name), CM_TEXT(self->kind));
    if (!place)
        return;
    set_target(self, name, (cm_str){0});
    record(self, self->family, "unmerged", name);
    CM_SCOPED(cm_moves) moves = {.db = self->db};
    cm_moves_set_family(&moves, place, place);
    cm_moves_finish(&moves);
    cm_upkeep_touch_function(self->db, place);
}

// A release with no status means that it is fixed there.
static void set_status(editor *self, const cm_triage *was, cm_str word, cm_str release) {
    if (!word.data && (!release.data || (!release.size && was->status != CM_STATUS_FIXED)))
        return;
    cm_status status = word.data ? cm_status_of(word) : CM_STATUS_FIXED;
    if (!release.data)
        release =
            status == CM_STATUS_FIXED && was->status == status ? was->fixed_in : cm_str_of("");
    if (status == was->status && cm_str_equal(release, was->fixed_in))
        return;
    record(self, self->family, "status", cm_str_of(cm_status_name(status)));
    if (release.size)
        record(self, self->family, "fixed_in", release);
    cm_db_run(self->db,
              "UPDATE triage SET status = ?, fixed_in = ?, changed_at = ? WHERE project = ? AND "
              "family = ?",
              CM_C_TEXT(cm_status_name(status)), CM_TEXT(release), CM_INT(cm_db_now()),
              CM_TEXT(self->project), CM_TEXT(self->family));
    // The crashes that came before say nothing about this fix.
    cm_db_run(self->db,
              "DELETE FROM arrivals WHERE variant IN (SELECT id FROM variants WHERE family = ?)",
              CM_INT(self->id));
}

static void set_texts(editor *self, const cm_triage *was, const cm_str *values) {
    cm_str texts[CM_FIELD_COUNT] = {[CM_FIELD_LINK] = was->link, was->note, was->assignee};
    for (cm_field each = CM_FIELD_LINK; each <= CM_FIELD_ASSIGNEE; each++) {
        if (!values[each].data || cm_str_equal(values[each], texts[each]))
            continue;
        texts[each] = values[each];
        record(self, self->family, cm_field_names[each], values[each]);
    }
    cm_db_run(self->db,
              "UPDATE triage SET link = ?, note = ?, assignee = ? WHERE project = ? AND family = ?",
              CM_TEXT(texts[CM_FIELD_LINK]), CM_TEXT(texts[CM_FIELD_NOTE]),
              CM_TEXT(texts[CM_FIELD_ASSIGNEE]), CM_TEXT(self->project), CM_TEXT(self->family));
}

// The other values go to the family that the id belongs to after the merge.
static bool apply(editor *self, const cm_change *change, const cm_str *values, cm_error *err) {
    cm_str name = cm_str_trim(change->family), into = values[CM_FIELD_MERGE_INTO];
    if (!find_family(self, change->project, name, err) || (into.size && !merge(self, into, err)))
        return false;
    if (into.data && !into.size)
        unmerge(self, name);
    if (into.data)
        cm_families_arrange(self->db);
    if (!find_family(self, self->project, name, err))
        return false;
    const cm_triage was = cm_triage_read(self->db, self->project, self->family, &self->arena);
    set_status(self, &was, values[CM_FIELD_STATUS], values[CM_FIELD_FIXED_IN]);
    set_texts(self, &was, values);
    return true;
}

static void begin(cm_db *db) {
    cm_db_script(db, "PRAGMA synchronous = FULL"); // No queue could give a person's change again.
    cm_db_begin(db);
}

static bool end(cm_db *db, bool ok, cm_error *err) {
    ok = cm_db_check(db, err) && ok && cm_db_commit(db, err);
    cm_db_recover(db);
    return ok;
}

bool cm_change_family(cm_db *db, const cm_change *change, cm_error *err) {
    cm_str values[CM_FIELD_COUNT];
    for (cm_field each = 0; each < CM_FIELD_COUNT; each++)
        values[each] = cm_str_trim(change->values[each]);
    if (!check_values(values, err))
        return false;
    CM_SCOPED(editor) self = {db, .who = cm_str_clip(change->who, LONGEST_TITLE)};
    begin(db);
    return end(db, apply(&self, change, values, err), err);
}

bool cm_change_project(cm_db *db, cm_str project, const cm_str *values, cm_error *err) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_str title = cm_str_trim(values[CM_PROJECT_NAME]),
           url = cm_str_trim(values[CM_PROJECT_SOURCE_URL]),
           root = cm_str_trim(values[CM_PROJECT_SOURCE_ROOT]);
    if (title.size > LONGEST_TITLE || CM_MAX(url.size, root.size) > LONGEST_VALUE)
        return cm_fail(err, CM_USAGE,
                       "a project's name is at most %d bytes long, and its other settings %d",
                       LONGEST_TITLE, LONGEST_VALUE);
    if (url.size && !(cm_url_is_web(url) && cm_str_holds(url, "{file}")))
        return cm_fail(err, CM_USAGE,
                       "the source URL is an http:// or https:// URL that holds {file}");
    begin(db);
    project = cm_lookup_project(db, project, &arena);
    if (title.size && cm_db_run(db, "SELECT 1 FROM projects WHERE name <> ? AND ? IN (name, title)",
                                CM_TEXT(project), CM_TEXT(title)))
        return end(db, cm_fail(err, CM_USAGE, "another project has that name"), err);
    cm_db_run(db, "INSERT OR IGNORE INTO projects(name) VALUES(?)", CM_TEXT(project));
    cm_db_run(db,
              "UPDATE projects SET title = iif(?, nullif(?, ''), title), source_url = iif(?, ?, "
              "source_url), source_root = iif(?, ?, source_root) WHERE name = ?",
              CM_INT(title.data != NULL), CM_TEXT(title), CM_INT(url.data != NULL), CM_TEXT(url),
              CM_INT(root.data != NULL), CM_TEXT(root), CM_TEXT(project));
    return end(db, true, err);
}
