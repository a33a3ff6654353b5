#include "groups/alerts/alerts.h"

#include <inttypes.h>

#include "base/text.h"
#include "groups/web/api.h"
#include "groups/web/html.h"
#include "http/client.h"

typedef struct {
    const char *id, *mark;
    cm_str release, url;
} occasion;

static void add_link(const char *page_url, const cm_family *family, cm_buf *out) {
    bool has_slash = cm_str_ends(cm_str_of(page_url), "/");
    cm_buf_printf(out, "%s%s%s?project=", page_url, has_slash ? "" : "/",
                  family->is_unresolved ? "failures" : "family");
    cm_url_add_escaped(out, family->group.project, false);
    cm_buf_add(out, "&id=");
    cm_url_add_escaped(out, family->group.name, false);
    if (!cm_str_is(family->group.kind, "crash"))
        cm_buf_printf(out, "&kind=%.*s", CM_STR_ARG(family->group.kind));
}

static void add_part(const char *before, cm_str text, size_t most, cm_buf *out) {
    cm_buf_add(out, text.size && out->size ? before : "");
    cm_text_add_printable(out, cm_str_clip(text, most));
}

// One line of plain text.
static void add_title(const occasion *told, const cm_family *family, cm_buf *out) {
    enum { SHORT = 100, LONG = 300 };
    CM_SCOPED(cm_arena) arena = {0};
    const cm_group *group = &family->group;
    add_part("", group->project_title, SHORT, out);
    add_part(": ", cm_str_of(told->mark), SHORT, out);
    cm_buf_add(out, family->is_unresolved && group->spiking_since ? " and spiking" : "");
    add_part(" in ", told->release, SHORT, out);
    add_part(": ", cm_family_title(family, &arena), LONG, out);
    add_part(" at ", cm_family_place(family, &arena), SHORT, out);
    if (family->is_unresolved && family->variants.count) {
        add_part(" (", family->variants.items[0].name, SHORT, out);
        cm_buf_add_char(out, ')');
    }
    add_part(": ", cm_family_message_line(family, &arena), LONG, out);
}

static void save(cm_db *db, int64_t alert, occasion told, const cm_family *family) {
    const cm_names *releases = &family->group.figures.releases;
    if (!told.release.size && (family->is_unresolved || strcmp(told.mark, "new") == 0))
        told.release = releases->count == 1 ? releases->items[0] : (cm_str){0};
    CM_SCOPED(cm_buf) title = {0};
    CM_SCOPED(cm_buf) text = {0};
    add_title(&told, family, &title);
    cm_html(&text, "", cm_buf_str(&title), "", told.url.size ? " " : "", "");
    cm_buf_add_str(&text, told.url);
    json_t *body = json_pack(
        "{ss ss ss so so so* so*}", "schema", "crashmill.alert/1", "id", told.id, "mark", told.mark,
        "title", cm_json_string(cm_buf_str(&title)), "text", cm_json_string(cm_buf_str(&text)),
        "url", cm_json_string_if_any(told.url), "release", cm_json_string_if_any(told.release));
    json_object_update_new(body, cm_api_alert_subject(family));
    text.size = 0;
    cm_json_append(&text, body);
    cm_db_run(db, "UPDATE alerts SET body = nullif(?, '') WHERE id = ?", CM_TEXT(cm_buf_str(&text)),
              CM_INT(alert));
}

// Its crashes may have raised it under an id that was since joined, or as a group of version 1.
static bool was_raised_before(cm_db *db, int64_t alert) {
    return cm_db_run(db,
                     "SELECT 1 FROM alerts new CROSS JOIN variants v ON family = new.grp"
                     " CROSS JOIN alerts old ON old.grp IN (v.id, place) AND old.grp <> new.grp"
                     " AND old.occasion = new.occasion WHERE new.id = ? LIMIT 1",
                     CM_INT(alert));
}

static bool is_wanted(cm_db *db, const cm_mark_settings *settings, int64_t group) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_kind kind = CM_KIND_CRASH;
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT kind FROM groups g WHERE id = ? AND NOT EXISTS (SELECT 1 FROM triage"
        " WHERE (project, family) = (g.project, g.name) AND status IN ('fixed', 'ignored'))",
        CM_INT(group));
    return cm_kind_parse(cm_db_first_text(db, rows, &arena), &kind) &&
           settings->alert_kinds >> kind & 1;
}

static int64_t add_row(cm_db *db, int64_t group, const char *mark, int64_t number) {
    cm_db_run(db, "INSERT OR IGNORE INTO alerts(grp, mark, occasion, time) VALUES(?, ?, ?, ?)",
              CM_INT(group), CM_C_TEXT(mark), CM_INT(number), CM_INT(cm_db_now()));
    return cm_db_changes(db) ? sqlite3_last_insert_rowid(cm_db_handle(db)) : 0;
}

static void tell(cm_db *db, const cm_mark_settings *settings, int64_t alert, int64_t group,
                 occasion told) {
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_buf) url = {0};
    char id[48];
    snprintf(id, sizeof id, "%" PRId64 "-%" PRId64, cm_db_now(), alert);
    cm_family family = cm_query_family(db, group, &arena);
    if (settings->page_url)
        add_link(settings->page_url, &family, &url);
    save(db, alert, (occasion){id, told.mark, told.release, cm_buf_str(&url)}, &family);
}

bool cm_alerts_raise(cm_db *db, const cm_mark_settings *settings, int64_t group, const char *mark,
                     int64_t number) {
    CM_SCOPED(cm_arena) arena = {0};
    occasion told = {.mark = mark};
    if (number && (strcmp(mark, "new") == 0 || strcmp(mark, "back") == 0)) {
        sqlite3_stmt *rows =
            cm_db_query(db, "SELECT name FROM releases WHERE id = ? AND current_until > ?",
                        CM_INT(number), CM_INT(cm_db_now()));
        told.release = cm_db_first_text(db, rows, &arena);
        if (!told.release.size)
            return false;
    }
    int64_t alert = add_row(db, group, mark, number);
    if (alert && settings->alert_kinds && is_wanted(db, settings, group) &&
        !was_raised_before(db, alert))
        tell(db, settings, alert, group, told);
    return alert != 0;
}

// Someone has fixed it, and so wants to know, whatever its kind. Its occasion is below 0, where it
// cannot be taken for a release.
void cm_alerts_raise_regressed(cm_db *db, const cm_mark_settings *settings, int64_t family,
                               int64_t release) {
    CM_SCOPED(cm_arena) arena = {0};
    int64_t alert = add_row(db, family, "regressed", -cm_db_run(db, "SELECT max(id) FROM history"));
    cm_str name = cm_db_first_text(
        db, cm_db_query(db, "SELECT name FROM releases WHERE id = ?", CM_INT(release)), &arena);
    if (alert && settings->alert_kinds)
        tell(db, settings, alert, family, (occasion){.mark = "regressed", .release = name});
}

// The alert may be of a variant of version 1, or of an id that another family now counts.
static void renew(cm_db *db, int64_t alert, int64_t group, cm_str stored) {
    CM_SCOPED(cm_arena) arena = {0};
    int64_t id = cm_db_run(db,
                           "SELECT family FROM variants v CROSS JOIN groups USING (id) WHERE count"
                           " AND (v.id = ?1 OR place = ?1 OR family = ?1)"
                           " ORDER BY family = ?1 DESC, count DESC LIMIT 1",
                           CM_INT(group));
    if (!id) {
        cm_db_run(db, "UPDATE alerts SET body = NULL WHERE id = ?", CM_INT(alert));
        return;
    }
    cm_family family = cm_query_family(db, id, &arena);
    json_t *body = json_loadb(stored.data, stored.size, JSON_ALLOW_NUL, NULL);
    cm_str release = cm_json_member_text(body, "release");
    if (!cm_db_run(db, "SELECT 1 FROM releases WHERE (project, name) = (?, ?)",
                   CM_TEXT(family.group.project), CM_TEXT(release)))
        release = (cm_str){0};
    save(db, alert,
         (occasion){cm_arena_copy(&arena, cm_json_member_text(body, "id")).data,
                    cm_arena_copy(&arena, cm_json_member_text(body, "mark")).data, release,
                    cm_json_member_text(body, "url")},
         &family);
    json_decref(body);
}

void cm_alerts_renew(cm_db *db) {
    cm_db_run(db, "DELETE FROM alerts"
                  " WHERE mark IN ('new', 'back') AND occasion AND occasion NOT IN (SELECT id FROM "
                  "releases)");
    // In the table's order, changing a row's body does not disturb the query.
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT id, grp, body FROM alerts NOT INDEXED WHERE body IS NOT NULL");
    while (cm_db_next(db, rows))
        renew(db, cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_bytes(rows, 2));
}
