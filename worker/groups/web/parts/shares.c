// How a group's crashes divide by tag, release and message. Each row narrows the page to itself.
#include "groups/web/parts/parts.h"

enum { SHOWN_RELEASES = 12 };

static cm_filter narrowed(const cm_page *page) {
    cm_filter link = page->filter;
    link.offset = 0;
    return link;
}

static void add_tag(const cm_page *page, const cm_breakdown *all, const cm_tag_share *tag) {
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_add_str(&text, tag->key);
    cm_buf_add_char(&text, ':');
    cm_buf_add_str(&text, tag->value);
    cm_filter link = narrowed(page);
    cm_filter_add_tag(&link, cm_buf_str(&text), &(cm_error){0}); // A full filter stays as it is.
    cm_html(page->out, "<tr><td><a href=\"", page->path, "", link, "\"><span>", tag->key,
            "</span> ", tag->value, "</a></td>");
    cm_html(page->out, "<td class=\"number count\" title=\"", tag->count, " crashes\">",
            CM_SHARE(tag->count, all->count), "</td><td class=number>",
            CM_SHARE(tag->all, all->all), "</td></tr>");
}

static void add_tags(const cm_page *page, const cm_breakdown *all, bool stand_out) {
    size_t added = 0;
    for (size_t i = 0; i < all->tags.count; i++) {
        if (stand_out && !all->tags.items[i].stands_out)
            continue;
        if (!added++)
            cm_html(page->out, "<section class=", stand_out ? "apart" : "tags",
                    "><table><tr><th><h2>", stand_out ? "What sets it apart" : "Tags",
                    "</h2><th class=number>Here<th class=number>Project</tr>");
        add_tag(page, all, &all->tags.items[i]);
    }
    if (added)
        cm_html(page->out, "</table></section>");
}

static double share_of(const cm_group_release *release) {
    return (double)release->count / (double)release->all;
}

static void add_releases(const cm_page *page, const cm_breakdown *all) {
    cm_buf *out = page->out;
    size_t shown = CM_MIN(all->releases.count, SHOWN_RELEASES);
    double largest = 0;
    for (size_t i = 0; i < shown; i++)
        largest = CM_MAX(largest, share_of(&all->releases.items[i]));
    cm_html(out,
            "<section class=releases><table><tr><th><h2>Releases</h2><th class=number>Crashes<th "
            "class=number title=\"Of the release's crashes\">Share<th class=share></tr>");
    for (const cm_group_release *each = all->releases.items; each < all->releases.items + shown;
         each++) {
        cm_filter link = narrowed(page);
        link.release = each->name;
        if (each->name.size)
            cm_html(out, "<tr><td><a href=\"", page->path, "", link, "\">", each->name, "</a>");
        else
            cm_html(out, "<tr><td>not given");
        cm_html(out, "</td><td class=number>", each->count, "</td><td class=\"number count\">",
                CM_SHARE(each->count, each->all), "</td>");
        cm_page_add_bar(share_of(each) / largest, out);
        cm_html(out, "</tr>");
    }
    if (shown < all->releases.count)
        cm_html(out, "<tr><td colspan=4 class=unknown>It is in older releases too.</td></tr>");
    cm_html(out, "</table></section>");
}

static void add_causes(const cm_breakdown *all, cm_buf *out) {
    cm_html(out, "<section class=causes><table><tr><th><h2>Reasons and messages</h2><th "
                 "class=number>Crashes</tr>");
    for (const cm_cause *each = all->causes.items; each < all->causes.items + all->causes.count;
         each++)
        cm_html(out, "<tr><td>", each->reason, " <code>", each->message,
                "</code></td><td class=number>", each->count, "</td></tr>");
    cm_html(out, "</table></section>");
}

static void add_steps(const cm_steps *steps, cm_buf *out) {
    cm_html(out,
            "<section class=\"apart before\"><table><tr><th><h2>What happened before</h2><th "
            "class=number title=\"Of its last ",
            steps->count, " crashes\">Here<th class=number>Others</tr>");
    for (const cm_step *each = steps->telling.items;
         each < steps->telling.items + steps->telling.count; each++) {
        cm_html(out, "<tr><td>", each->text, "</td><td class=\"number count\">",
                CM_SHARE(each->count, steps->count), "</td><td class=number>");
        if (steps->others)
            cm_html(out, "", CM_SHARE(each->others, steps->others), "");
        cm_html(out, "</td></tr>");
    }
    cm_html(out, "</table></section>");
}

void cm_page_add_breakdown(const cm_page *page, const cm_breakdown *breakdown) {
    add_tags(page, breakdown, true);
    if (breakdown->steps.telling.count)
        add_steps(&breakdown->steps, page->out);
    if (breakdown->releases.count)
        add_releases(page, breakdown);
    if (breakdown->causes.count)
        add_causes(breakdown, page->out);
    add_tags(page, breakdown, false);
}
