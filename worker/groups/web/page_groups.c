// The list of groups, or of families.
#include "groups/web/pages.h"

static void add_tile(const cm_json_node *totals, const char *key, const char *label,
                     const char *path, const cm_filter *target, bool is_chosen, cm_buf *out) {
    int64_t count = cm_html_number(totals, key);
    cm_html(out, "<a class=\"tile %c\" href=\"./%c", count ? key : "", path);
    cm_page_add_query(target, out);
    cm_html(out, "\"%c><b>%n</b>%c</a>", is_chosen ? " aria-current=true" : "", count, label);
}

static void add_tiles(const cm_json_node *totals, const cm_filter *filter, cm_buf *out) {
    static const char *const marks[][2] = {
        {"new", "new in a release"}, {"spiking", "spiking"}, {"back", "came back"}};
    const cm_filter all = {
        .project = filter->project, .folds = filter->folds, .trend_hours = filter->trend_hours};
    cm_html(out, "<div class=tiles>");
    add_tile(totals, "crashes", "crashes", "", &all, false, out);
    add_tile(totals, "groups", "groups", "", &all, false, out);
    for (size_t i = 0; i < CM_COUNT(marks); i++) {
        cm_filter target = all;
        bool is_chosen = cm_str_is(filter->mark, marks[i][0]);
        target.mark = cm_str_of(is_chosen ? "" : marks[i][0]);
        add_tile(totals, marks[i][0], marks[i][1], "", &target, is_chosen, out);
    }
    add_tile(totals, "failures", "not grouped", "failures",
             &(cm_filter){.project = filter->project}, false, out);
    cm_html(out, "</div>");
}

static void add_form(const cm_json_node *data, const cm_filter *filter, cm_buf *out) {
    static const char *const sorts[][2] = {{"", "Most crashes"},
                                           {"users", "Most users"},
                                           {"last_seen", "Last seen"},
                                           {"first_seen", "Newest"}};
    cm_html(out,
            "<form action=\"./\"><input type=search name=q value=\"%s\" aria-label=search"
            " placeholder=\"Search functions, reasons and ids\">",
            filter->words);
    cm_page_add_menu("project", "All projects", cm_json_at(data, "projects"), filter->project, out);
    cm_page_add_menu("release", "All releases", cm_json_at(data, "releases"), filter->release, out);
    cm_html(out, "<select name=sort aria-label=order>");
    for (size_t i = 0; i < CM_COUNT(sorts); i++)
        cm_html(out, "<option value=\"%c\"%c>%c</option>", sorts[i][0],
                cm_str_is(filter->sort, sorts[i][0]) ? " selected" : "", sorts[i][1]);
    cm_html(out,
            "</select><label><input type=checkbox name=fold value=family%c> Fold by family</label>",
            filter->folds ? " checked" : "");
    if (filter->family.size)
        cm_html(out,
                "<label><input type=checkbox name=family value=\"%s\" checked> Family %s</label>",
                filter->family, filter->family);
    if (filter->mark.size)
        cm_html(out, "<input type=hidden name=mark value=\"%s\">", filter->mark);
    if (filter->trend_hours != CM_PAGE_TREND_HOURS)
        cm_html(out, "<input type=hidden name=hours value=%d>", (int)filter->trend_hours);
    cm_html(out, "<button>Apply</button></form>");
}

static void add_figures(const cm_json_node *row, const char *count, const char *users,
                        cm_buf *out) {
    cm_html_sparkline(out, cm_json_at(row, "trend"));
    cm_html(out, "<span class=\"number count\">%n</span><span class=\"number users\">",
            cm_html_number(row, count));
    cm_html_users(out, row, users, strcmp(users, "users") != 0 ? "≥ " : "");
    cm_html(out, "</span>");
    cm_html_time(out, cm_json_text_at(row, "last_seen"));
}

static void add_group(const cm_json_node *group, const cm_filter *filter, cm_buf *out) {
    const cm_json_node *names = cm_json_at(group, "signature");
    cm_str project = cm_json_text_at(group, "project"), id = cm_json_text_at(group, "signature_id");
    cm_str reason = cm_json_text_at(group, "reason");
    cm_html(out, "<div class=\"row group\"><div class=what><a class=name href=\"group");
    cm_page_add_query(
        &(cm_filter){.project = project, .id = id, .trend_hours = filter->trend_hours}, out);
    cm_html(out, "\">%s</a>", names->count ? names->items[0].text : id);
    cm_page_add_marks(group, out);
    cm_html(out, "<p>");
    if (project.size && !filter->project.size)
        cm_html(out, "%s · ", project);
    cm_html(out, "%s<code>", reason);
    for (uint32_t i = 1; i < names->count; i++)
        cm_html(out, " ← %s", names->items[i].text);
    cm_html(out, "</code></p></div>");
    add_figures(group, filter->release.size ? "count_in_release" : "count", "users", out);
    cm_html(out, "</div>");
}

static void add_family(const cm_json_node *family, const cm_filter *filter, cm_buf *out) {
    const cm_json_node *groups = cm_json_at(family, "groups");
    int64_t count = cm_html_number(family, "group_count");
    if (count < 2) {
        for (uint32_t i = 0; i < groups->count; i++)
            add_group(&groups->items[i], filter, out);
        return;
    }
    const cm_json_node *names = cm_json_at(groups->items, "signature");
    cm_html(out,
            "<details class=family><summary class=row><div class=what><span class=name>%s</span>"
            " <span class=mark>%n groups</span><p>",
            names->count ? names->items[0].text : (cm_str){0}, count);
    cm_filter whole = *filter;
    whole.project = cm_json_text_at(family, "project");
    whole.family = cm_json_text_at(family, "family_id");
    whole.folds = false;
    whole.offset = 0;
    if (whole.project.size && !filter->project.size)
        cm_html(out, "%s · ", whole.project);
    cm_html(out, "family <code>%s</code></p></div>", whole.family);
    add_figures(family, "count", "users_at_least", out);
    cm_html(out, "</summary>");
    for (uint32_t i = 0; i < groups->count; i++)
        add_group(&groups->items[i], filter, out);
    if (count > groups->count) {
        cm_html(out, "<div class=row><a href=\"./");
        cm_page_add_query(&whole, out);
        cm_html(out, "\">All %n groups of this family</a></div>", count);
    }
    cm_html(out, "</details>");
}

static void add_page_link(const char *label, const cm_filter *filter, int64_t by, cm_buf *out) {
    cm_filter other = *filter;
    other.offset = CM_MAX(filter->offset + by, 0);
    cm_html(out, "<a href=\"./");
    cm_page_add_query(&other, out);
    cm_html(out, "\">%c</a>", label);
}

static void add_list(const cm_json_node *data, const cm_filter *filter, cm_buf *out) {
    const cm_json_node *rows = cm_json_at(data, filter->folds ? "families" : "groups");
    if (!rows->count) {
        cm_html(out, "<section class=empty><h1>No group matches</h1>"
                     "<p><a href=\"./\">Clear the search and the filters</a></p></section>");
        return;
    }
    cm_html(out, "<section><div class=\"row head\"><span>%c</span>",
            filter->folds ? "Family" : "Group");
    cm_page_add_spans("", filter, out);
    cm_html(out,
            "<span class=number>%c</span><span class=number>Users</span>"
            "<span class=number>Last seen</span></div>",
            filter->release.size ? "In release" : "Crashes");
    for (uint32_t i = 0; i < rows->count; i++)
        (filter->folds ? add_family : add_group)(&rows->items[i], filter, out);
    cm_html(out, "</section><footer><span>%n to %n · trends from %s</span>", filter->offset + 1,
            filter->offset + rows->count,
            cm_str_head(cm_json_text_at(data, "trend_start"), strlen("2026-12-01")));
    if (filter->offset)
        add_page_link("← Previous", filter, -filter->limit, out);
    if (cm_json_true_at(data, "more"))
        add_page_link("Next →", filter, filter->limit, out);
    cm_html(out, "</footer>");
}

void cm_page_groups(const cm_json_node *data, const cm_filter *filter, cm_buf *out) {
    const cm_json_node *totals = cm_json_at(data, "totals");
    cm_page_open(cm_str_of("Groups"), "", filter, out);
    add_tiles(totals, filter, out);
    if (cm_html_number(totals, "groups") || filter->project.size) {
        add_form(data, filter, out);
        add_list(data, filter, out);
    } else if (cm_html_number(totals, "failures")) {
        cm_html(out,
                "<section class=empty><h1>No groups yet</h1><p>No crash could be grouped so far."
                " <a href=failures>See why</a>.</p></section>");
    } else {
        cm_html(out, "<section class=empty><h1>No crashes yet</h1><p>They appear here once they are"
                     " counted:</p><p><code>crashmill groups ingest --db FILE --brokers HOST:PORT"
                     "</code></p></section>");
    }
    cm_page_close(out);
}
