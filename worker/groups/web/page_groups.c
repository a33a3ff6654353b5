// The list of families, or of signatures.
#include <inttypes.h>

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
    cm_filter target = {filter->project, .fold = filter->fold, .trend_hours = filter->trend_hours};
    cm_html(out, "<div class=tiles>");
    add_tile("crashes", totals->crashes, "crashes", target, false, out);
    add_tile("groups", filter->folds ? totals->families : totals->groups,
             filter->folds ? "families" : "signatures", target, false, out);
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
    cm_html(out, "</select><label><input type=checkbox name=fold value=none",
            filter->folds ? "" : " checked", "> Each signature</label>");
    if (filter->family.size)
        cm_html(out, "<label><input type=checkbox name=family value=\"", filter->family,
                "\" checked> Family ", filter->family, "</label>");
    if (filter->mark.size)
        cm_html(out, "<input type=hidden name=mark value=\"", filter->mark, "\">");
    if (filter->trend_hours != CM_DEFAULT_TREND_HOURS)
        cm_html(out, "<input type=hidden name=hours value=", (int)filter->trend_hours, ">");
    cm_html(out, "<button>Apply</button></form>");
}

static void add_family(const cm_family *family, const cm_filter *filter, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    const cm_group *group = &family->group;
    cm_filter link = {group->project, .id = group->name, .trend_hours = filter->trend_hours};
    cm_html(out, "<div class=\"row group\"><div class=what><a class=name href=\"family", link,
            "\">", cm_family_title(family, &arena), "</a> <code class=place>",
            cm_family_place(family, &arena), "</code>");
    cm_page_add_marks(group, out);
    CM_SCOPED(cm_buf) variants = {0};
    if (family->variant_count > 1)
        cm_buf_printf(&variants, "%" PRId64 " variants", family->variant_count);
    const cm_str remarks[] = {filter->project.size ? (cm_str){0} : group->project, group->reason,
                              cm_buf_str(&variants), cm_family_message_line(family, &arena)};
    cm_html(out, "<p>");
    for (size_t i = 0, added = 0; i < CM_COUNT(remarks); i++)
        if (remarks[i].size)
            cm_html(out, "", added++ ? " · " : "", "", remarks[i], "");
    cm_html(out, "</p></div>");
    cm_figures figures = group->figures;
    figures.count = group->count_in_release;
    cm_page_add_figures(&figures, out);
    cm_html(out, "</div>");
}

static void add_list(const cm_group_list *list, const cm_filter *filter, cm_buf *out) {
    int64_t rows = (int64_t)(list->groups.count + list->families.count);
    if (!rows) {
        cm_html(out, "<section class=empty><h1>Nothing matches</h1>"
                     "<p><a href=\"./\">Clear the search and the filters</a></p></section>");
        return;
    }
    cm_html(out, "<section>");
    cm_page_add_head(filter->folds ? "Family" : "Signature", "", filter, out);
    for (size_t i = 0; i < list->groups.count; i++)
        cm_page_add_group(&list->groups.items[i], filter, out);
    for (size_t i = 0; i < list->families.count; i++)
        add_family(&list->families.items[i], filter, out);
    cm_timestamp start = cm_clock_timestamp(list->overview.span.start);
    cm_html(out, "</section><footer><span>", filter->offset + 1, " to ", filter->offset + rows,
            " · trends from ", cm_str_head(cm_str_of(start.text), strlen("2026-12-01")), "</span>");
    cm_page_add_paging("", filter, list->has_more, out);
    cm_html(out, "</footer>");
}

static void add_first_steps(const char *steps, cm_buf *out) {
    cm_html(out, "<section class=steps><h1>No crashes yet</h1>");
    for (cm_str rest = cm_str_of(steps), line; cm_str_next_line(&rest, &line);) {
        if (cm_str_eat(&line, "  "))
            cm_html(out, "<pre>", line, "</pre>");
        else if (line.size)
            cm_html(out, "<p>", line, "</p>");
    }
    cm_html(out, "</section>");
}

void cm_page_group_list(const cm_group_list *list, const cm_filter *filter, const char *first_steps,
                        cm_buf *out) {
    cm_page_open(cm_str_of("Crashes"), "", filter, out);
    add_tiles(&list->overview, filter, out);
    if (list->overview.groups || filter->project.size) {
        add_form(&list->overview, filter, out);
        add_list(list, filter, out);
    } else if (list->overview.failures) {
        cm_html(out, "<section class=empty><h1>No groups yet</h1><p>No crash could be grouped so"
                     " far. <a href=failures>See why</a>.</p></section>");
    } else {
        add_first_steps(first_steps ? first_steps
                                    : "They appear here once they are counted:\n"
                                      "  crashmill groups ingest --db FILE --brokers HOST:PORT",
                        out);
    }
    cm_page_close(out);
}
