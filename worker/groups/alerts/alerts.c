#include "groups/alerts/alerts.h"

#include <inttypes.h>

#include "groups/web/api.h"
#include "groups/web/html.h"
#include "http/client.h"

static void add_link(const char *page_url, const cm_group *group, cm_buf *out) {
    bool has_slash = cm_str_ends(cm_str_of(page_url), "/");
    cm_buf_printf(out, "%s%sgroup?project=", page_url, has_slash ? "" : "/");
    cm_url_add_escaped(out, group->project, false);
    cm_buf_add(out, "&id=");
    cm_url_add_escaped(out, group->name, false);
}

static json_t *body_of(const char *id, const char *mark, const cm_group *group, cm_str release,
                       const char *page_url) {
    CM_SCOPED(cm_buf) text = {0}, url = {0};
    cm_str function = group->signature.count ? group->signature.items[0] : (cm_str){0};
    // Chat services read markup in `text`, so names are escaped as in a page.
    cm_html(&text, "", group->project, "", group->project.size ? ": " : "", "", mark, "",
            release.size ? " in " : "", "", release, ": ", function, "");
    if (page_url) {
        add_link(page_url, group, &url);
        cm_buf_printf(&text, " %s", cm_buf_cstr(&url));
    }
    return json_pack("{ss ss ss so so* so*}", "schema", "crashmill.alert/1", "id", id, "mark", mark,
                     "text", cm_json_string(cm_buf_str(&text)), "url",
                     cm_json_string_if_any(cm_buf_str(&url)), "release",
                     cm_json_string_if_any(release));
}

// Stores the body, which it releases, with the group as its last member.
static void save(cm_db *db, int64_t alert, json_t *body, const cm_group *group) {
    CM_SCOPED(cm_buf) text = {0};
    json_object_set_new(body, "group", cm_api_group(group));
    cm_json_append(&text, body);
    cm_db_run(db, "UPDATE alerts SET body = nullif(?, '') WHERE id = ?", CM_TEXT(cm_buf_str(&text)),
              CM_INT(alert));
}

void cm_alerts_raise(cm_db *db, const cm_mark_settings *settings, int64_t group, const char *mark,
                     int64_t release) {
    CM_SCOPED(cm_arena) arena = {0};
    int64_t now = cm_db_now();
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT name FROM releases WHERE id = ? AND current_until > ?",
                    CM_INT(release), CM_INT(now));
    cm_str release_name = cm_db_first_text(db, rows, &arena);
    if (release && !release_name.size)
        return;
    int64_t alert = cm_db_run(
        db,
        "INSERT OR IGNORE INTO alerts(grp, mark, occasion, time) VALUES(?, ?, ?, ?) RETURNING id",
        CM_INT(group), CM_TEXT(cm_str_of(mark)), CM_INT(release ? release : now), CM_INT(now));
    if (!alert || !settings->wants_alerts)
        return;
    char id[48];
    snprintf(id, sizeof id, "%" PRId64 "-%" PRId64, now, alert);
    cm_group row = cm_query_group(db, group, &arena);
    save(db, alert, body_of(id, mark, &row, release_name, settings->page_url), &row);
}

void cm_alerts_renew(cm_db *db) {
    cm_db_run(db, "DELETE FROM alerts"
                  " WHERE mark <> 'spiking' AND occasion NOT IN (SELECT id FROM releases)");
    // In the table's order, changing a row's body does not disturb the query.
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT id, grp, body FROM alerts NOT INDEXED WHERE body IS NOT NULL");
    while (cm_db_next(db, rows)) {
        CM_SCOPED(cm_arena) arena = {0};
        cm_group group = cm_query_group(db, cm_db_int(rows, 1), &arena);
        cm_str body = cm_db_bytes(rows, 2);
        save(db, cm_db_int(rows, 0), json_loadb(body.data, body.size, JSON_ALLOW_NUL, NULL),
             &group);
    }
}
