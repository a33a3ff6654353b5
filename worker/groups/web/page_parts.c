#include "groups/web/pages.h"

void cm_page_add_query(const cm_filter *filter, cm_buf *out) {
    const struct {
        const char *name;
        cm_str text;
        int64_t number;
    } parts[] = {
        {"project", filter->project, 0},
        {"id", filter->id, 0},
        {"release", filter->release, 0},
        {"family", filter->family, 0},
        {"q", filter->words, 0},
        {"mark", filter->mark, 0},
        {"sort", filter->sort, 0},
        {"fold", cm_str_of(filter->folds ? "family" : ""), 0},
        {"hours", .number = filter->trend_hours == CM_PAGE_TREND_HOURS ? 0 : filter->trend_hours},
        {"limit", .number = filter->limit == CM_PAGE_ROWS ? 0 : filter->limit},
        {"offset", .number = filter->offset},
    };
    for (size_t i = 0, added = 0; i < CM_COUNT(parts); i++) {
        if (!parts[i].text.size && !parts[i].number)
            continue;
        cm_html(out, added++ ? "&amp;%c=%u" : "?%c=%u", parts[i].name, parts[i].text);
        if (parts[i].number)
            cm_buf_add_decimal(out, (uint64_t)parts[i].number);
    }
}

static void add_tab(const char *label, const char *path, bool is_here, const cm_filter *filter,
                    cm_buf *out) {
    cm_html(out, "<a href=\"./%c", path);
    cm_page_add_query(filter, out);
    cm_html(out, is_here ? "\" aria-current=page>%c</a>" : "\">%c</a>", label);
}

void cm_page_open(cm_str title, const char *path, const cm_filter *filter, cm_buf *out) {
    const cm_filter project = {.project = filter->project};
    bool is_failures = strcmp(path, "failures") == 0;
    cm_html(out,
            "<!doctype html><html lang=en><head><meta charset=utf-8>"
            "<meta name=viewport content=\"width=device-width,initial-scale=1\">"
            "<title>%s · crashmill</title><link rel=icon href=\"data:,\"><style>",
            title);
    cm_buf_add(out, cm_html_style);
    cm_html(out,
            "</style></head><body><header><nav><a class=brand href=\"./\">crash<b>mill</b></a>");
    add_tab("Groups", "", !is_failures, &project, out);
    add_tab("Failures", "failures", is_failures, &project, out);
    cm_html(out, "<a class=json href=\"api/%c", *path ? path : "groups");
    cm_page_add_query(filter, out);
    cm_html(out, "\">JSON</a></nav></header><main>");
}

void cm_page_close(cm_buf *out) { cm_html(out, "</main></body></html>\n"); }

void cm_page_fault(const char *title, const char *text, cm_buf *out) {
    cm_page_open(cm_str_of(title), "", &(cm_filter){0}, out);
    cm_html(out, "<section class=empty><h1>%c</h1><p>%c</p></section>", title, text);
    cm_page_close(out);
}

static void add_choice(cm_str text, bool is_chosen, cm_buf *out) {
    cm_html(out, "<option value=\"%s\"%c>%s</option>", text, is_chosen ? " selected" : "", text);
}

void cm_page_add_menu(const char *name, const char *all, const cm_json_node *choices, cm_str chosen,
                      cm_buf *out) {
    if (!choices->count && !chosen.size)
        return;
    bool is_listed = !chosen.size;
    cm_html(out, "<select name=%c aria-label=%c><option value=\"\">%c</option>", name, name, all);
    for (uint32_t i = 0; i < choices->count; i++) {
        is_listed |= cm_str_equal(choices->items[i].text, chosen);
        add_choice(choices->items[i].text, cm_str_equal(choices->items[i].text, chosen), out);
    }
    if (!is_listed)
        add_choice(chosen, true, out);
    cm_html(out, "</select>");
}

void cm_page_add_marks(const cm_json_node *group, cm_buf *out) {
    if (cm_json_true_at(group, "spiking"))
        cm_html(out, " <span class=\"mark spiking\">spiking</span>");
    if (cm_json_at(group, "new_in")->type == CM_JSON_STRING)
        cm_html(out, " <span class=\"mark new\">new in %s</span>",
                cm_json_text_at(group, "new_in"));
    if (cm_json_at(group, "back_in")->type == CM_JSON_STRING)
        cm_html(out, " <span class=\"mark back\">back in %s</span>",
                cm_json_text_at(group, "back_in"));
    if (cm_json_true_at(group, "regrouped"))
        cm_html(out, " <span class=mark title=\"Other rules grouped these crashes "
                     "before\">regrouped</span>");
}

void cm_page_add_spans(const char *path, const cm_filter *filter, cm_buf *out) {
    static const struct {
        const char *label;
        int64_t hours;
    } spans[] = {{"24h", 24}, {"7d", CM_PAGE_TREND_HOURS}, {"30d", 720}};
    cm_html(out, "<span class=spans>");
    for (size_t i = 0; i < CM_COUNT(spans); i++) {
        cm_filter other = *filter;
        other.trend_hours = spans[i].hours;
        add_tab(spans[i].label, path, filter->trend_hours == spans[i].hours, &other, out);
    }
    cm_html(out, "</span>");
}
