// The list of families, or of signatures.
#include "groups/web/parts/parts.h"

static void add_tile(const cm_page *page, const char *kind, int64_t count, const char *label,
                     const cm_filter *target, bool is_chosen) {
    const char *path = strcmp(kind, "failures") == 0 ? kind : "";
    cm_html(page->out, "<a class=\"tile ", count ? kind : "", "\" href=\"./", path, "", *target,
            "\"", is_chosen ? " aria-current=true" : "", "><b>", count, "</b>", label, "</a>");
}

static void add_tiles(const cm_page *page, const cm_overview *totals) {
    static const char *const marks[][2] = {
        {"new", "new in a release"}, {"spiking", "spiking"}, {"back", "came back"}};
    const int64_t marked[] = {totals->new_groups, totals->spiking_groups, totals->back_groups};
    const cm_filter *filter = &page->filter, scope = cm_page_kept_filter(page);
    cm_filter target = *filter;
    target.mark = (cm_str){0};
    target.offset = 0;
    cm_html(page->out, "<div class=tiles>");
    add_tile(page, "crashes", totals->crashes,
             !filter->kind.size || cm_str_is(filter->kind, "crash") ? "crashes" : "events", &target,
             false);
    add_tile(page, "groups", filter->folds ? totals->families : totals->groups,
             filter->folds ? "families" : "signatures", &target, false);
    cm_filter regressed = target;
    bool shows_regressed = cm_str_is(filter->status, "regressed");
    regressed.status = cm_str_of(shows_regressed ? "" : "regressed");
    add_tile(page, "regressed", totals->regressed, "regressed", &regressed, shows_regressed);
    for (size_t i = 0; i < CM_COUNT(marks); i++) {
        bool is_chosen = cm_str_is(filter->mark, marks[i][0]);
        target.mark = cm_str_of(is_chosen ? "" : marks[i][0]);
        add_tile(page, marks[i][0], marked[i], marks[i][1], &target, is_chosen);
    }
    add_tile(page, "failures", totals->failures, "not grouped", &scope, false);
    cm_html(page->out, "</div>");
}

static void add_no_rows(const cm_page *page, const cm_overview *totals) {
    cm_filter wider = page->filter;
    bool is_widest = cm_str_is(wider.status, "all") && cm_str_is(wider.kind, "all");
    wider.status = wider.kind = cm_str_of("all");
    cm_html(page->out, "<section class=empty><h1>Nothing matches</h1>");
    if (totals->failures)
        cm_html(page->out, "<p><a href=\"failures", cm_page_kept_filter(page), "\">See why ",
                totals->failures, " could not be grouped</a></p>");
    if (!is_widest)
        cm_html(page->out, "<p><a href=\"./", wider, "\">Look in every status and kind</a></p>");
    cm_html(page->out, "<p><a href=\"./\">Clear the search and the filters</a></p></section>");
}

static void add_rows(const cm_page *page, const cm_group_list *list, size_t count) {
    bool folds = page->filter.folds;
    cm_html(page->out, "<section>");
    cm_page_add_head(folds ? "Family" : "Signature", &list->overview.span, page->out);
    for (size_t i = 0; i < count; i++) {
        const cm_group *group = folds ? &list->families.items[i].group : &list->groups.items[i];
        cm_html(page->out, "<div class=\"row group\">");
        if (folds)
            cm_page_add_family_name(page, &list->families.items[i]);
        else
            cm_page_add_group_name(page, group);
        cm_page_add_figures(&group->figures, page->out);
        cm_html(page->out, "</div>");
    }
    cm_html(page->out, "</section>");
    cm_page_add_paging(page, count, list->has_more);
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

static void add_list(const cm_page *page, const cm_group_list *list) {
    size_t count = list->groups.count + list->families.count;
    cm_page_add_filters(page, CM_MENU_SEARCH | CM_MENU_PROJECT);
    add_tiles(page, &list->overview);
    if (list->crash.key)
        cm_html(page->out, "<section class=found><h2><a href=\"crash",
                cm_page_link(page, list->crash.project, list->crash.id), "\">Open the crash <code>",
                list->crash.id, "</code></a></h2></section>");
    if (count)
        add_rows(page, list, count);
    else if (!list->crash.key)
        add_no_rows(page, &list->overview);
    if (page->filter.project.size)
        cm_html(page->out, "<a class=json href=\"project", cm_page_kept_filter(page),
                "\">Settings of this project</a>");
}

void cm_page_group_list(const cm_page *page, const cm_group_list *list) {
    const char *steps = page->config->advice.first_steps;
    cm_page_open(page, cm_str_of("Crashes"));
    if (page->choices.has_crashes)
        add_list(page, list);
    else
        add_first_steps(steps ? steps
                              : "They appear here once they are counted:\n  crashmill groups "
                                "ingest --db FILE --brokers HOST:PORT",
                        page->out);
    cm_page_close(page);
}
