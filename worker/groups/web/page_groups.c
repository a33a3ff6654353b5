// The list of groups, or of families.
#include "base/clock.h"
#include "groups/web/pages.h"

static void add_tile(const char *kind, int64_t count, const char *label, cm_filter target,
                     bool is_chosen, cm_buf *out) {
    const char *path = strcmp(kind, "failures") == 0 ? kind : "";
    cm_html(out, "<a class=\"tile ", count ? kind : "", "\" href=\"./", path, "", target, "\"",
            is_chosen ? " aria-current=true" : "", "><b>", count, "</b>", label, "</a>");
}

static void add_tiles(const cm_overview *totals, const cm_filter *filter, cm_buf *out) {
    static const char *const marks[][2] = {
        {"new", "new in a release"}, {"spiking", "spiking"}, {"back", "came back"}};
    const int64_t marked[] = {totals->new_groups, totals->spiking_groups, totals->back_groups};
    cm_filter target = {filter->project, .folds = filter->folds,
                        .trend_hours = filter->trend_hours};
    cm_html(out, "<div class=tiles>");
    add_tile("crashes", totals->crashes, "crashes", target, false, out);
    add_tile("groups", totals->groups, "groups", target, false, out);
    for (size_t i = 0; i < CM_COUNT(marks); i++) {
        bool is_chosen = cm_str_is(filter->mark, marks[i][0]);
        target.mark = cm_str_of(is_chosen ? "" : marks[i][0]);
        add_tile(marks[i][0], marked[i], marks[i][1], target, is_chosen, out);
    }
    target = (cm_filter){.project = filter->project};
    add_tile("failures", totals->failures, "not grouped", target, false, out);
    cm_html(out, "</div>");
}

static void add_form(const cm_overview *overview, const cm_filter *filter, cm_buf *out) {
    static const char *const sorts[][2] = {{"", "Most crashes"},
                                           {"users", "Most users"},
                                           {"last_seen", "Last seen"},
                                           {"first_seen", "Newest"}};
    cm_html(out, "<form action=\"./\"><input type=search name=q value=\"", filter->words,
            "\" aria-label=search placeholder=\"Search functions, reasons and ids\">");
    cm_page_add_menu("project", "All projects", &overview->projects, filter->project, out);
    cm_page_add_menu("release", "All releases", &overview->releases, filter->release, out);
    cm_html(out, "<select name=sort aria-label=order>");
    for (size_t i = 0; i < CM_COUNT(sorts); i++)
        cm_html(out, "<option value=\"", sorts[i][0], "\"",
                cm_str_is(filter->sort, sorts[i][0]) ? " selected" : "", ">", sorts[i][1],
                "</option>");
    cm_html(out, "</select><label><input type=checkbox name=fold value=family",
            filter->folds ? " checked" : "", "> Fold by family</label>");
    if (filter->family.size)
        cm_html(out, "<label><input type=checkbox name=family value=\"", filter->family,
                "\" checked> Family ", filter->family, "</label>");
    if (filter->mark.size)
        cm_html(out, "<input type=hidden name=mark value=\"", filter->mark, "\">");
    if (filter->trend_hours != CM_DEFAULT_TREND_HOURS)
        cm_html(out, "<input type=hidden name=hours value=", (int)filter->trend_hours, ">");
    cm_html(out, "<button>Apply</button></form>");
}

// The line under a row's name. It starts with the project, unless the list is of one project.
static void open_remark(cm_str project, const cm_filter *filter, cm_buf *out) {
    cm_html(out, "<p>");
    if (project.size && !filter->project.size)
        cm_html(out, "", project, " · ");
}

static void add_groups(const cm_groups *groups, const cm_filter *filter, cm_buf *out) {
    for (size_t at = 0; at < groups->count; at++) {
        const cm_group *group = &groups->items[at];
        cm_filter link = {group->project, .id = group->name, .trend_hours = filter->trend_hours};
        cm_html(out, "<div class=\"row group\"><div class=what><a class=name href=\"group", link,
                "\">", cm_page_title_of(group), "</a>");
        cm_page_add_marks(group, out);
        open_remark(group->project, filter, out);
        cm_html(out, "", group->reason, "<code>");
        for (size_t i = 1; i < group->signature.count; i++)
            cm_html(out, " ← ", group->signature.items[i], "");
        cm_html(out, "</code></p></div>");
        cm_figures figures = group->figures;
        figures.count = group->count_in_release;
        cm_page_add_figures(&figures, "", out);
        cm_html(out, "</div>");
    }
}

static void add_family(const cm_family *family, const cm_filter *filter, cm_buf *out) {
    if (family->group_count < 2) {
        add_groups(&family->groups, filter, out);
        return;
    }
    cm_html(out, "<details class=family><summary class=row><div class=what><span class=name>",
            cm_page_title_of(family->groups.items), "</span> <span class=mark>",
            family->group_count, " groups</span>");
    open_remark(family->project, filter, out);
    cm_html(out, "family <code>", family->id, "</code></p></div>");
    cm_page_add_figures(&family->figures, "≥ ", out);
    cm_html(out, "</summary>");
    add_groups(&family->groups, filter, out);
    cm_filter whole = *filter;
    whole.project = family->project;
    whole.family = family->id;
    whole.folds = false;
    whole.offset = 0;
    if (family->group_count > (int64_t)family->groups.count)
        cm_html(out, "<div class=row><a href=\"./", whole, "\">All ", family->group_count,
                " groups of this family</a></div>");
    cm_html(out, "</details>");
}

static void add_page_link(const char *label, cm_filter filter, int64_t by, cm_buf *out) {
    filter.offset = CM_MAX(filter.offset + by, 0);
    cm_html(out, "<a href=\"./", filter, "\">", label, "</a>");
}

static void add_list(const cm_group_list *list, const cm_filter *filter, cm_buf *out) {
    int64_t rows = (int64_t)(list->groups.count + list->families.count);
    if (!rows) {
        cm_html(out, "<section class=empty><h1>No group matches</h1>"
                     "<p><a href=\"./\">Clear the search and the filters</a></p></section>");
        return;
    }
    cm_html(out, "<section><div class=\"row head\"><span>", filter->folds ? "Family" : "Group",
            "</span>");
    cm_page_add_spans("", filter, out);
    cm_html(out, "<span class=number>", filter->release.size ? "In release" : "Crashes",
            "</span><span class=number>Users</span><span class=number>Last seen</span></div>");
    add_groups(&list->groups, filter, out);
    for (size_t i = 0; i < list->families.count; i++)
        add_family(&list->families.items[i], filter, out);
    cm_timestamp start = cm_clock_timestamp(list->overview.span.start);
    cm_html(out, "</section><footer><span>", filter->offset + 1, " to ", filter->offset + rows,
            " · trends from ", cm_str_head(cm_str_of(start.text), strlen("2026-12-01")), "</span>");
    if (filter->offset)
        add_page_link("← Previous", *filter, -filter->limit, out);
    if (list->has_more)
        add_page_link("Next →", *filter, filter->limit, out);
    cm_html(out, "</footer>");
}

void cm_page_group_list(const cm_group_list *list, const cm_filter *filter, cm_buf *out) {
    cm_page_open(cm_str_of("Groups"), "", filter, out);
    add_tiles(&list->overview, filter, out);
    if (list->overview.groups || filter->project.size) {
        add_form(&list->overview, filter, out);
        add_list(list, filter, out);
    } else if (list->overview.failures) {
        cm_html(out, "<section class=empty><h1>No groups yet</h1><p>No crash could be grouped so"
                     " far. <a href=failures>See why</a>.</p></section>");
    } else {
        cm_html(out, "<section class=empty><h1>No crashes yet</h1><p>They appear here once they are"
                     " counted:</p><p><code>crashmill groups ingest --db FILE --brokers HOST:PORT"
                     "</code></p></section>");
    }
    cm_page_close(out);
}
