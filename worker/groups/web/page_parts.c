// What the pages share.
#include "base/clock.h"
#include "groups/web/pages.h"

// The build makes it of style.css.
extern const char cm_page_style[];

static void add_tab(const char *label, const char *path, bool is_here, cm_filter filter,
                    cm_buf *out) {
    cm_html(out, "<a href=\"./", path, "", filter, "\"", is_here ? " aria-current=page" : "", ">",
            label, "</a>");
}

void cm_page_open(cm_str title, const char *path, const cm_filter *filter, cm_buf *out) {
    const cm_filter project = {.project = filter->project};
    bool is_failures = strcmp(path, "failures") == 0, is_helpers = strcmp(path, "helpers") == 0;
    cm_filter as_json = *filter; // Unlike the page, the API lists signatures by default.
    as_json.fold = cm_str_of(filter->folds && !*path ? "family" : "");
    cm_html(out,
            "<!doctype html><html lang=en><head><meta charset=utf-8>"
            "<meta name=viewport content=\"width=device-width,initial-scale=1\"><title>",
            title, " · crashmill</title><link rel=icon href=\"data:,\"><style>");
    cm_buf_add(out, cm_page_style);
    cm_html(out, "</style></head><body><header><nav>");
    cm_html(out, "<a class=brand href=\"./\">crash<b>mill</b></a>");
    add_tab("Crashes", "", !is_failures && !is_helpers, project, out);
    add_tab("Failures", "failures", is_failures, project, out);
    add_tab("Helpers", "helpers", is_helpers, project, out);
    cm_html(out, "<a class=json href=\"api/", *path ? path : "groups", "", as_json,
            "\">JSON</a></nav></header><main>");
}

void cm_page_close(cm_buf *out) { cm_html(out, "</main></body></html>\n"); }

void cm_page_fault(const char *title, const char *text, cm_buf *out) {
    cm_page_open(cm_str_of(title), "", &(cm_filter){0}, out);
    cm_html(out, "<section class=empty><h1>", title, "</h1><p>", text, "</p></section>");
    cm_page_close(out);
}

static bool add_choice(cm_str text, cm_str chosen, cm_buf *out) {
    bool is_chosen = cm_str_equal(text, chosen);
    cm_html(out, "<option value=\"", text, "\"", is_chosen ? " selected" : "", ">", text,
            "</option>");
    return is_chosen;
}

void cm_page_add_menu(const char *name, const char *all, const cm_names *choices, cm_str chosen,
                      cm_buf *out) {
    if (!choices->count && !chosen.size)
        return;
    bool is_listed = !chosen.size;
    cm_html(out, "<select name=", name, " aria-label=", name, "><option value=\"\">", all,
            "</option>");
    for (size_t i = 0; i < choices->count; i++)
        is_listed |= add_choice(choices->items[i], chosen, out);
    if (!is_listed)
        add_choice(chosen, chosen, out);
    cm_html(out, "</select>");
}

void cm_page_add_marks(const cm_group *group, cm_buf *out) {
    if (group->is_spiking)
        cm_html(out, " <span class=\"mark spiking\">spiking</span>");
    if (group->new_in.size)
        cm_html(out, " <span class=\"mark new\">new in ", group->new_in, "</span>");
    if (group->back_in.size)
        cm_html(out, " <span class=\"mark back\">back in ", group->back_in, "</span>");
    if (group->is_regrouped)
        cm_html(out, " <span class=mark title=\"Other rules grouped these crashes before\">"
                     "regrouped</span>");
}

void cm_page_add_spans(const char *path, const cm_filter *filter, cm_buf *out) {
    static const char *const labels[] = {"24h", "7d", "30d"};
    static const int64_t hours[] = {24, CM_DEFAULT_TREND_HOURS, 720};
    cm_filter other = *filter;
    cm_html(out, "<span class=spans>");
    for (size_t i = 0; i < CM_COUNT(hours); i++) {
        other.trend_hours = hours[i];
        add_tab(labels[i], path, filter->trend_hours == hours[i], other, out);
    }
    cm_html(out, "</span>");
}

void cm_page_add_users(int64_t users, cm_buf *out) {
    if (users)
        cm_html(out, "", users, "");
    else
        cm_html(out, "<span class=unknown title=\"None of these crashes has a user. Reports must "
                     "name one, and workers need a --user-key.\">unknown</span>");
}

static int64_t highest_of(const cm_trend *trend) {
    int64_t highest = 0;
    for (int64_t i = 0; i < trend->steps; i++)
        highest = CM_MAX(highest, trend->counts[i]);
    return highest;
}

// Of 100. One crash stays visible beside a million.
static int height_of(int64_t count, int64_t highest, int least) {
    return (int)CM_MAX(count * 100 / CM_MAX(highest, 1), least);
}

void cm_page_add_figures(const cm_figures *figures, cm_buf *out) {
    const cm_trend *trend = &figures->trend;
    int64_t highest = highest_of(trend);
    cm_html(out, "<svg class=spark viewBox=\"0 0 ", (int)trend->steps * 4,
            " 100\" preserveAspectRatio=none role=img><title>At most ", highest,
            " in a bar</title><path d=\"");
    for (int i = 0; i < trend->steps; i++)
        if (trend->counts[i])
            cm_html(out, "M", i * 4, " 100h3v-", height_of(trend->counts[i], highest, 8), "h-3z");
    cm_html(out, "\"/></svg><span class=\"number count\">", figures->count,
            "</span><span class=\"number users\">");
    cm_page_add_users(figures->users, out);
    cm_html(out, "</span>", CM_AGO(figures->last_seen), "");
}

void cm_page_add_group(const cm_group *group, const cm_filter *filter, cm_buf *out) {
    cm_filter link = {group->project, .id = group->name, .trend_hours = filter->trend_hours};
    cm_html(out, "<div class=\"row group\"><div class=what><a class=name href=\"group", link, "\">",
            cm_page_title_of(group), "</a>");
    cm_page_add_marks(group, out);
    cm_html(out, "<p>");
    if (group->project.size && !filter->project.size)
        cm_html(out, "", group->project, " · ");
    cm_html(out, "", group->reason, "<code>");
    for (size_t i = 1; i < group->signature.count; i++)
        cm_html(out, " ← ", group->signature.items[i], "");
    cm_html(out, "</code></p></div>");
    cm_figures figures = group->figures;
    figures.count = group->count_in_release;
    cm_page_add_figures(&figures, out);
    cm_html(out, "</div>");
}

void cm_page_add_head(const char *title, const char *path, const cm_filter *filter, cm_buf *out) {
    bool is_narrowed = filter->release.size && strcmp(path, "failures") != 0;
    cm_html(out, "<div class=\"row head\"><span>", title, "</span>");
    cm_page_add_spans(path, filter, out);
    cm_html(out, "<span class=number>", is_narrowed ? "In release" : "Crashes",
            "</span><span class=number>Users</span><span class=number>Last seen</span></div>");
}

void cm_page_add_paging(const char *path, const cm_filter *filter, bool has_more, cm_buf *out) {
    cm_filter other = *filter;
    other.offset = CM_MAX(filter->offset - filter->limit, 0);
    if (filter->offset)
        add_tab("← Previous", path, false, other, out);
    other.offset = filter->offset + filter->limit;
    if (has_more)
        add_tab("Next →", path, false, other, out);
}

void cm_page_add_share(int64_t count, int64_t of, cm_buf *out) {
    int percent = (int)((count * 100 + of - 1) / CM_MAX(of, 1));
    cm_html(out, "<td class=number>", count, "</td><td class=share><svg viewBox=\"0 0 100 1\"");
    cm_html(out, " preserveAspectRatio=none><rect height=1 width=", percent, " /></svg></td>");
}

// When a step starts, such as "2026-12-01 09:00".
static cm_timestamp start_of(const cm_trend *trend, int64_t step) {
    cm_timestamp stamp = cm_clock_timestamp(trend->start + step * trend->step_hours * CM_HOUR);
    stamp.text[strlen("2026-12-01")] = ' ';
    stamp.text[strlen("2026-12-01 09:00")] = '\0';
    return stamp;
}

void cm_page_add_chart(const cm_trend *trend, cm_buf *out) {
    int64_t highest = highest_of(trend);
    cm_html(out, "<div class=axis><span>peak ", highest,
            "</span></div><svg class=chart viewBox=\"0 0 ", (int)trend->steps * 5,
            " 100\" preserveAspectRatio=none role=img aria-label=\"Crashes over time\">");
    for (int i = 0; i < trend->steps; i++) {
        int height = height_of(trend->counts[i], highest, 2);
        if (trend->counts[i])
            cm_html(out, "<rect x=", i * 5, " y=", 100 - height, " width=4 height=", height,
                    "><title>", trend->counts[i], " from ", start_of(trend, i).text,
                    " UTC</title></rect>");
    }
    cm_html(out, "</svg><div class=axis><span>", start_of(trend, 0).text, "</span><span>",
            start_of(trend, trend->steps).text, " UTC</span></div>");
}
