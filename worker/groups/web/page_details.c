// The pages of one family, and of one signature.
#include "groups/web/pages.h"

static void add_releases(const cm_group_releases *releases, int64_t total, cm_buf *out) {
    cm_html(out, "<section><h2>Releases</h2><table><tr><th>Release<th class=number>Crashes"
                 "<th class=share><th class=number>First seen<th class=number>Last seen</tr>");
    for (size_t i = 0; i < releases->count; i++) {
        const cm_group_release *each = &releases->items[i];
        cm_html(out, "<tr><td>", cm_str_or(each->name, cm_str_of("not given")), "</td>");
        cm_page_add_share(each->count, total, out);
        cm_html(out, "<td class=number>", CM_AGO(each->first_seen), "</td><td class=number>",
                CM_AGO(each->last_seen), "</td></tr>");
    }
    cm_html(out, "</table></section>");
}

static void add_figures(const cm_figures *figures, const char *path, const cm_filter *filter,
                        cm_buf *out) {
    cm_html(out, "<div class=\"tiles four\"><div class=tile><b>", figures->count,
            "</b>crashes</div><div class=tile><b>");
    cm_page_add_users(figures->users, out);
    cm_html(out, "</b>users</div><div class=tile><b>", CM_AGO(figures->first_seen),
            "</b>first seen</div><div class=tile><b>", CM_AGO(figures->last_seen),
            "</b>last seen</div></div><section><h2>Trend");
    cm_page_add_spans(path, filter, out);
    cm_html(out, "</h2><div class=inside>");
    cm_page_add_chart(&figures->trend, out);
    cm_html(out, "</div></section>");
}

static void add_samples(const cm_samples *samples, cm_buf *out) {
    cm_html(out, "<section><h2>Samples</h2>");
    for (size_t i = 0; i < samples->count; i++)
        cm_page_add_sample(&samples->items[i], i == 0, out);
    if (!samples->count)
        cm_html(out, "<p class=inside>None is left. The next crash will be one.</p>");
    cm_html(out, "</section>");
}

// It leaves the line below the title open.
static void open_heading(cm_str title, const cm_group *group, cm_buf *out) {
    cm_html(out, "<div class=title><h1><code>", title, "</code>");
    cm_page_add_marks(group, out);
    cm_html(out, "</h1><p>", group->project, "", group->project.size ? " · " : "", "");
}

void cm_page_group_details(const cm_group_details *details, const cm_filter *filter, cm_buf *out) {
    const cm_group *group = &details->group;
    const cm_filter family = {.project = group->project, .id = group->family};
    cm_page_open(cm_page_title_of(group), "group", filter, out);
    open_heading(cm_page_title_of(group), group, out);
    cm_html(out, "signature <code>", group->name, "</code> · family <a href=\"family", family,
            "\"><code>", group->family, "</code></a> · rules <code>", group->rules,
            "</code></p></div>");
    add_figures(&group->figures, "group", filter, out);
    cm_html(out, "<div class=pair><section><h2>Signature</h2><ol class=signature>");
    for (size_t i = 0; i < group->signature.count; i++)
        cm_html(out, "<li><code>", group->signature.items[i], "</code></li>");
    cm_html(out, "</ol></section>");
    add_releases(&details->releases, group->figures.count, out);
    cm_html(out, "</div>");
    add_samples(&group->samples, out);
    cm_page_close(out);
}

static void add_family_heading(const cm_family *family, cm_str title, cm_buf *out) {
    const cm_location *at = &family->culprit.location;
    open_heading(title, &family->group, out);
    if (at->file.size && at->line)
        cm_html(out, "<code class=place>", at->file, ":", at->line, "</code> · ");
    else if (at->file.size)
        cm_html(out, "<code class=place>", at->file, "</code> · ");
    if (family->culprit.image.size)
        cm_html(out, "in ", family->culprit.image, " · ");
    cm_html(out, "family <code>", family->group.name, "</code>");
    if (family->ids.count > 1)
        cm_html(out, " · joined from ", (int64_t)family->ids.count, " ids");
    cm_html(out, "</p></div>");
    if (family->message.size)
        cm_html(out, "<div class=said>");
    for (cm_str rest = family->message, line; cm_str_next_line(&rest, &line);)
        cm_html(out, "<p class=message>", line, "</p>");
    if (family->message.size)
        cm_html(out, "</div>");
}

void cm_page_family_details(const cm_family_details *details, const cm_filter *filter,
                            cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    const cm_family *family = &details->family;
    cm_str title = cm_family_title(family, &arena);
    cm_page_open(title, "family", filter, out);
    add_family_heading(family, title, out);
    add_figures(&family->group.figures, "family", filter, out);
    cm_html(out, "<section>");
    cm_page_add_head("Variant", "family", filter, out);
    for (size_t i = 0; i < family->variants.count; i++)
        cm_page_add_group(&family->variants.items[i], filter, out);
    cm_html(out, "</section>");
    if (family->variant_count > (int64_t)family->variants.count) {
        cm_html(out, "<footer><span>", family->variant_count, " variants</span>");
        cm_page_add_paging("family", filter, filter->offset + filter->limit < family->variant_count,
                           out);
        cm_html(out, "</footer>");
    }
    add_releases(&details->releases, family->group.figures.count, out);
    add_samples(&family->group.samples, out);
    cm_page_close(out);
}
