// What surrounds every page, and the links between them.
#include "groups/web/parts/parts.h"

// The build makes it of style.css.
extern const char cm_page_style[];

cm_filter cm_page_kept_filter(const cm_page *page) {
    cm_filter scope = page->filter;
    scope.family = scope.words = scope.mark = scope.sort = scope.id = scope.category =
        scope.against = scope.fold = (cm_str){0};
    scope.limit = scope.offset = 0;
    return scope;
}

cm_filter cm_page_link(const cm_page *page, cm_str project, cm_str id) {
    cm_filter link = cm_page_kept_filter(page);
    link.project = project;
    link.id = id;
    return link;
}

static void add_tabs(const cm_page *page) {
    static const char *const tabs[][2] = {{"", "Crashes"},
                                          {"releases", "Releases"},
                                          {"failures", "Failures"},
                                          {"helpers", "Helpers"}};
    size_t here = CM_COUNT(tabs) - 1;
    while (here && strcmp(page->path, tabs[here][0]) != 0)
        here--;
    for (size_t i = 0; i < CM_COUNT(tabs); i++)
        cm_html(page->out, "<a href=\"./", tabs[i][0], "", cm_page_kept_filter(page), "\"",
                i == here ? " aria-current=page" : "", ">", tabs[i][1], "</a>");
}

static void add_visitor(const cm_page *page) {
    cm_html(page->out, "<div class=visitor>", page->visitor.name, "");
    if (page->visitor.has_cookie)
        cm_html(page->out, "<form method=post action=\"logout", cm_page_kept_filter(page),
                "\"><button class=plain>Log out</button></form>");
    else if (!page->visitor.may_write && page->config->access->tokens.count)
        cm_html(page->out, "<a href=\"login", cm_page_kept_filter(page), "\">Log in</a>");
    cm_html(page->out, "</div>");
}

void cm_page_open(const cm_page *page, cm_str title) {
    cm_html(page->out,
            "<!doctype html><html lang=en><head><meta charset=utf-8>"
            "<meta name=viewport content=\"width=device-width,initial-scale=1\"><title>",
            title, " · crashmill</title><link rel=icon href=\"data:,\"><style>");
    cm_buf_add(page->out, cm_page_style);
    cm_html(page->out, "</style></head><body><a class=skip href=#content>Skip to the "
                       "content</a><header><nav><a class=brand href=\"./\">crash<b>mill</b></a>");
    add_tabs(page);
    add_visitor(page);
    cm_html(page->out, "</nav></header><main id=content>");
}

void cm_page_close(const cm_page *page) {
    cm_filter as_json = page->filter; // The API's list has other defaults than the page's.
    if (!*page->path) {
        as_json.fold = cm_str_of(as_json.folds ? "family" : "");
        as_json.status = cm_str_or(as_json.status, cm_str_of("active"));
    }
    if (!cm_str_starts(cm_str_of(page->path), "log"))
        cm_html(page->out, "<a class=json href=\"api/", *page->path ? page->path : "groups", "",
                as_json, "\">This page as JSON</a>");
    cm_html(page->out, "</main></body></html>\n");
}

void cm_page_fault(const cm_page *page, const char *title, const char *text) {
    cm_page_open(page, cm_str_of(title));
    cm_html(page->out, "<section class=empty><h1>", title, "</h1><p>", text,
            "</p></section></main></body></html>\n");
}

void cm_page_add_remarks(const cm_str *remarks, size_t count, cm_buf *out) {
    for (size_t i = 0, added = 0; i < count; i++)
        if (remarks[i].size)
            cm_html(out, "", added++ ? " · " : "", "", remarks[i], "");
}

void cm_page_add_paging(const cm_page *page, size_t shown, bool has_more) {
    cm_filter other = page->filter;
    int64_t offset = other.offset;
    if (!offset && !has_more)
        return;
    cm_html(page->out, "<footer><span>", offset + 1, " to ", offset + (int64_t)shown, "</span>");
    other.offset = CM_MAX(offset - other.limit, 0);
    if (offset)
        cm_html(page->out, "<a rel=prev href=\"./", page->path, "", other, "\">← Previous</a>");
    other.offset = offset + other.limit;
    if (has_more)
        cm_html(page->out, "<a rel=next href=\"./", page->path, "", other, "\">Next →</a>");
    cm_html(page->out, "</footer>");
}
