#include "groups/alerts/alerts.h"

#include <inttypes.h>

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
}

// Chat services read markup in it, so names are escaped as in a page.
static void add_text(const occasion *told, const cm_family *family, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    const cm_group *group = &family->group;
    cm_html(out, "", group->project, "", group->project.size ? ": " : "", "", told->mark, "",
            family->is_unresolved && group->is_spiking ? " and spiking" : "", "",
            told->release.size ? " in " : "", "", told->release, ": ");
    cm_str place = cm_family_place(family, &arena),
           message = cm_family_message_line(family, &arena);
    cm_html(out, "", cm_family_title(family, &arena), "", place.size ? " at " : "", "", place, "");
    if (family->is_unresolved && family->variants.count)
        cm_html(out, " (", family->variants.items[0].name, ")");
    cm_html(out, "", message.size ? ": " : "", "", message, "", told->url.size ? " " : "", "");
    cm_buf_add_str(out, told->url);
}

static void save(cm_db *db, int64_t alert, occasion told, const cm_family *family) {
    const cm_names *releases = &family->group.releases;
    if (family->is_unresolved)
        told.release = releases->count == 1 ? releases->items[0] : (cm_str){0};
    CM_SCOPED(cm_buf) text = {0};
    add_text(&told, family, &text);
    json_t *body =
        json_pack("{ss ss ss so so* so*}", "schema", "crashmill.alert/1", "id", told.id, "mark",
                  told.mark, "text", cm_json_string(cm_buf_str(&text)), "url",
                  cm_json_string_if_any(told.url), "release", cm_json_string_if_any(told.release));
    json_object_update_new(body, cm_api_alert_subject(family));
    text.size = 0;
    cm_json_append(&text, body);
    cm_db_run(db, "UPDATE alerts SET body = nullif(?, '') WHERE id = ?", CM_TEXT(cm_buf_str(&text)),
              CM_INT(alert));
}

static cm_family subject_of(cm_db *db, int64_t group, cm_arena *arena) {
    return cm_query_family(db, group, &(cm_view){.most_variants = 1}, arena);
}

// Its crashes may have raised it under an id that was since joined, or as a group of version 1.
static bool was_raised_before(cm_db *db, int64_t alert) {
    return cm_db_run(db,
                     "SELECT 1 FROM alerts new CROSS JOIN variants v ON family = new.grp"
                     " CROSS JOIN alerts old ON old.grp IN (v.id, place) AND old.grp <> new.grp"
                     " AND old.occasion = new.occasion WHERE new.id = ? LIMIT 1",
                     CM_INT(alert));
}

bool cm_alerts_raise(cm_db *db, const cm_mark_settings *settings, int64_t group, const char *mark,
                     int64_t number) {
    CM_SCOPED(cm_arena) arena = {0};
    int64_t now = cm_db_now();
    char id[48];
    occasion told = {.id = id, .mark = mark};
    if (strcmp(mark, "new") == 0 || strcmp(mark, "back") == 0) {
        sqlite3_stmt *rows =
            cm_db_query(db, "SELECT name FROM releases WHERE id = ? AND current_until > ?",
                        CM_INT(number), CM_INT(now));
        told.release = cm_db_first_text(db, rows, &arena);
        if (!told.release.size)
            return false;
    }
    int64_t alert = cm_db_run(
        db,
        "INSERT OR IGNORE INTO alerts(grp, mark, occasion, time) VALUES(?, ?, ?, ?) RETURNING id",
        CM_INT(group), CM_TEXT(cm_str_of(mark)), CM_INT(number), CM_INT(now));
    if (!alert || !settings->wants_alerts || was_raised_before(db, alert))
        return alert != 0;
    snprintf(id, sizeof id, "%" PRId64 "-%" PRId64, now, alert);
    cm_family family = subject_of(db, group, &arena);
    CM_SCOPED(cm_buf) url = {0};
    if (settings->page_url)
        add_link(settings->page_url, &family, &url);
    told.url = cm_buf_str(&url);
    save(db, alert, told, &family);
    return true;
}

static cm_str text_in(const json_t *body, const char *key) {
    const json_t *value = json_object_get(body, key);
    return (cm_str){json_string_value(value), json_string_length(value)};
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
    cm_family family = subject_of(db, id, &arena);
    json_t *body = json_loadb(stored.data, stored.size, JSON_ALLOW_NUL, NULL);
    save(db, alert,
         (occasion){cm_arena_copy(&arena, text_in(body, "id")).data,
                    cm_arena_copy(&arena, text_in(body, "mark")).data, text_in(body, "release"),
                    text_in(body, "url")},
         &family);
    json_decref(body);
}

void cm_alerts_renew(cm_db *db) {
    cm_db_run(db, "DELETE FROM alerts"
                  " WHERE mark IN ('new', 'back') AND occasion NOT IN (SELECT id FROM releases)");
    // In the table's order, changing a row's body does not disturb the query.
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT id, grp, body FROM alerts NOT INDEXED WHERE body IS NOT NULL");
    while (cm_db_next(db, rows))
        renew(db, cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_bytes(rows, 2));
}
