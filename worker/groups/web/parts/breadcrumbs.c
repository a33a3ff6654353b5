// A crash's breadcrumbs, with repeats folded and silences shown.
#include "base/clock.h"
#include "groups/web/parts/parts.h"

enum { SILENCE_SECONDS = 30 };

static bool is_same_step(const cm_breadcrumb *a, const cm_breadcrumb *b) {
    CM_SCOPED(cm_buf) first = {0};
    CM_SCOPED(cm_buf) second = {0};
    cm_step_add_text(a, &first);
    cm_step_add_text(b, &second);
    return cm_str_equal(cm_buf_str(&first), cm_buf_str(&second)) &&
           cm_str_equal(a->level, b->level);
}

// 0 where it is short or unknown.
static int64_t silence_between(cm_str from, cm_str to) {
    int64_t start, end;
    return cm_clock_parse(from, &start) && cm_clock_parse(to, &end) &&
                   end - start >= SILENCE_SECONDS
               ? end - start
               : 0;
}

static void add_silence(int64_t seconds, cm_buf *out) {
    if (seconds)
        cm_html(out, "<tr class=silence><td colspan=3>Nothing for ",
                seconds < 120 ? seconds : seconds / 60, "", seconds < 120 ? " seconds" : " minutes",
                "</td></tr>");
}

static void add_row(const cm_page *page, const cm_breadcrumb *crumb, int64_t repeats) {
    cm_filter link = page->filter;
    link.category = crumb->category;
    cm_html(page->out, "<tr><td class=unknown title=\"", crumb->timestamp, "\">",
            cm_str_head(cm_str_skip(crumb->timestamp, strlen("2026-12-01T")), strlen("09:30:00")),
            "</td><td><a href=\"crash", link, "#breadcrumbs\">", crumb->category,
            "</a></td><td><span class=step>", CM_LINES(crumb->message), "</span>");
    if (crumb->level.size && !cm_str_is(crumb->level, "info"))
        cm_html(page->out, " <span class=mark>", crumb->level, "</span>");
    if (repeats > 1)
        cm_html(page->out, " <span class=\"mark inline repeats\">", repeats, " like this</span>");
    cm_html(page->out, "</td></tr>");
}

void cm_page_add_breadcrumbs(const cm_page *page, const cm_crash *crash) {
    cm_filter all = page->filter;
    all.category = (cm_str){0};
    CM_VEC(cm_breadcrumb) shown = {0};
    for (size_t i = 0; i < crash->breadcrumb_count; i++)
        if (!page->filter.category.size ||
            cm_str_equal(crash->breadcrumbs[i].category, page->filter.category))
            CM_ROWS_PUSH(page->arena, &shown, crash->breadcrumbs[i]);
    cm_html(page->out, "<section id=breadcrumbs><h2>Breadcrumbs");
    if (page->filter.category.size)
        cm_html(page->out, "<a href=\"crash", all, "#breadcrumbs\">Show every category</a>");
    cm_html(page->out, "</h2><table>");
    int64_t repeats = 1;
    for (size_t i = 0; i < shown.count; i++, repeats++) {
        const cm_breadcrumb *crumb = &shown.items[i],
                            *next = i + 1 < shown.count ? crumb + 1 : NULL;
        int64_t silence =
            silence_between(crumb->timestamp, next ? next->timestamp : crash->timestamp);
        if (next && !silence && is_same_step(crumb, next))
            continue;
        add_row(page, crumb, repeats);
        add_silence(silence, page->out);
        repeats = 0;
    }
    cm_html(page->out, "</table></section>");
}
