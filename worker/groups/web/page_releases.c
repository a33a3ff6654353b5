// The list of releases, and one release against another.
#include "groups/web/parts/parts.h"

// Rounded down, so that only a release with no crash shows 100%.
static void add_crash_free(cm_session_sum sessions, cm_buf *out) {
    if (!sessions.count) {
        cm_html(out, "<span class=unknown title=\"No sessions were counted\">unknown</span>");
        return;
    }
    int64_t share =
        (int64_t)((double)(sessions.count - sessions.crashed) * 10000 / (double)sessions.count);
    cm_buf_printf(out, "%.*f%%", sessions.crashed ? 2 : 0, (double)share / 100);
    cm_html(out, "<small>of ", sessions.count, " session", sessions.count == 1 ? "" : "s",
            "</small>");
}

static void add_release(const cm_page *page, const cm_release *each) {
    cm_buf *out = page->out;
    cm_filter link = cm_page_link(page, each->project, (cm_str){0});
    link.release = each->name;
    cm_html(out, "<tr><td><a class=name href=\"./", link, "\">", each->name, "</a>");
    if (each->is_current)
        cm_html(out, " <span class=\"mark new\">current</span>");
    cm_html(out, "<small>", page->filter.project.size ? (cm_str){0} : each->project_title,
            "</small>");
    link.against = each->before;
    if (each->before.size)
        cm_html(out, "<small><a class=compare href=\"releases", link, "\">What changed since ",
                each->before, "</a></small>");
    cm_html(out, "</td><td class=number>");
    add_crash_free(each->sessions, out);
    cm_html(out, "</td><td class=\"number count\">", each->crashes,
            "</td><td class=\"number wide\">");
    if (each->crashes)
        cm_page_add_users(each->users, out);
    cm_html(out, "</td><td class=\"number wide\">", each->failures,
            "</td><td class=\"number wide\">");
    if (each->first_seen)
        cm_html(out, "", CM_AGO(each->first_seen), "");
    cm_html(out, "</td></tr>");
}

void cm_page_release_list(const cm_page *page, const cm_release_list *list) {
    cm_page_open(page, cm_str_of("Releases"));
    cm_page_add_filters(page, CM_MENU_PROJECT);
    if (list->releases.count) {
        cm_html(page->out, "<section><table><tr><th>Release<th class=number>Crash-free<th "
                           "class=number>Crashes<th class=\"number wide\">Users<th class=\"number "
                           "wide\">Not grouped<th class=\"number wide\">First seen</tr>");
        for (size_t i = 0; i < list->releases.count; i++)
            add_release(page, &list->releases.items[i]);
        cm_html(page->out, "</table></section>");
        cm_page_add_paging(page, list->releases.count, list->has_more);
    } else {
        cm_html(page->out, "<section class=empty><h1>No releases</h1><p>None of these crashes "
                           "names its release.</p></section>");
    }
    cm_page_close(page);
}

static void add_changes(const cm_page *page, const cm_comparison *all, cm_release_change change) {
    const char *name = cm_release_change_name(change);
    int64_t shown = (int64_t)all->changes[change].largest.count, count = all->changes[change].count;
    cm_page of_rows = *page; // One that is gone has no crashes to show in this release.
    of_rows.filter.release = change == CM_CHANGE_GONE ? page->filter.against : page->filter.release;
    cm_html(page->out, "<section class=changes id=", name, "><table><tr><th><h2>", name,
            "</h2><th class=number>", page->filter.against, "<th class=number>",
            page->filter.release, "</tr>");
    for (int64_t i = 0; i < shown; i++) {
        const cm_changed_family *each = &all->changes[change].largest.items[i];
        cm_html(page->out, "<tr><td>");
        cm_page_add_family_name(&of_rows, &each->family);
        cm_html(page->out, "</td><td class=number>",
                CM_SHARE(each->count_before, all->crashes_before), "<small>", each->count_before,
                "</small></td><td class=number><b>", CM_SHARE(each->count, all->crashes),
                "</b><small>", each->count, "</small></td></tr>");
    }
    if (shown < count)
        cm_html(page->out, "<tr><td colspan=3 class=unknown>", count - shown,
                " more changed less.</td></tr>");
    cm_html(page->out, "</table></section>");
}

void cm_page_comparison(const cm_page *page, const cm_comparison *all) {
    cm_page_open(page, page->filter.release);
    cm_html(page->out, "<div class=title><h1>", page->filter.release, " against ",
            page->filter.against, "</h1><p>They have ", all->crashes, " and ", all->crashes_before,
            " crashes. More people may run one than the other, so each family is judged by its "
            "share.</p></div>");
    cm_page_add_filters(page, CM_MENU_PROJECT | CM_MENU_AGAINST);
    cm_html(page->out, "<div class=\"tiles four\">");
    for (cm_release_change change = 0; change < CM_CHANGE_COUNT; change++)
        cm_html(page->out, "<a class=tile href=#", cm_release_change_name(change), "><b>",
                all->changes[change].count, "</b>", cm_release_change_name(change), "</a>");
    cm_html(page->out, "</div>");
    for (cm_release_change change = 0; change < CM_CHANGE_COUNT; change++)
        if (all->changes[change].count)
            add_changes(page, all, change);
    cm_page_close(page);
}
