// The pages of one family, and of one signature.
#include "groups/web/parts/parts.h"

static void add_tiles(const cm_figures *figures, cm_buf *out) {
    cm_html(out, "<div class=\"tiles four\"><div class=tile><b>", figures->count,
            "</b>crashes</div><div class=tile><b>");
    cm_page_add_users(figures->users, out);
    cm_html(out, "</b>users</div><div class=tile><b>", CM_AGO(figures->first_seen),
            "</b>first seen</div><div class=tile><b>", CM_AGO(figures->last_seen),
            "</b>last seen</div></div>");
}

static void add_stack(const cm_page *page, const cm_group *group) {
    const cm_samples *samples = &group->samples;
    bool is_of_spike =
        samples->count && group->spiking_since && samples->items[0].time >= group->spiking_since;
    cm_html(page->out, "<section class=shown><h2>Stack<small>",
            is_of_spike ? "of a crash in the spike" : "", "</small></h2>");
    cm_page_add_samples(page, group->project,
                        (cm_samples){samples->items, CM_MIN(samples->count, 1), 0}, true);
    if (!samples->count)
        cm_html(page->out, "<p class=inside>No stack of these crashes is kept any more. The next "
                           "one will be.</p>");
    cm_html(page->out, "</section>");
}

static void add_crashes(const cm_page *page, const cm_family *family) {
    const cm_group *group = &family->group;
    for (size_t i = 0; i < group->samples.count; i++) // A sample does not state it.
        group->samples.items[i].result.verdict.culprit = family->culprit;
    add_stack(page, group);
    add_tiles(&group->figures, page->out);
    cm_html(page->out, "<section><h2>Trend</h2><div class=inside>");
    cm_page_add_chart(&group->figures.trend, page->out);
    cm_html(page->out, "</div></section>");
    if (family->variant_count)
        cm_page_add_callers(page, family);
    if (group->samples.count < 2)
        return;
    cm_html(page->out, "<section class=samples><h2>Other samples</h2>");
    cm_page_add_samples(page, group->project,
                        (cm_samples){group->samples.items + 1, group->samples.count - 1, 0}, false);
    cm_html(page->out, "</section>");
}

// It leaves the side column open.
static void open_columns(const cm_page *page, const cm_family *family) {
    cm_page_add_filters(page, 0);
    cm_html(page->out, "<div class=columns><div>");
    if (family->group.figures.count)
        add_crashes(page, family);
    else
        cm_html(
            page->out,
            "<section class=empty><h2>None of its crashes matches these filters.</h2></section>");
    cm_html(page->out, "</div><aside>");
}

// It leaves the line below the title open.
static void open_heading(const cm_page *page, cm_str title, const cm_family *family) {
    const cm_group *group = &family->group;
    cm_page_open(page, title);
    cm_html(page->out, "<div class=title><h1><code>", title, "</code>");
    cm_page_add_status(&family->triage, page->out);
    cm_page_add_marks(group, page->out);
    cm_html(page->out, "</h1><p>", group->project_title, "", group->project_title.size ? " · " : "",
            "");
}

void cm_page_group(const cm_page *page, const cm_details *details) {
    const cm_group *group = &details->family.group;
    cm_buf *out = page->out;
    open_heading(page, cm_page_title_of(group), &details->family);
    cm_html(out, "signature <code>", group->name, "</code> · family <a href=\"family",
            cm_page_link(page, group->project, group->family), "\"><code>", group->family,
            "</code></a> · rules <code>", group->rules, "</code></p></div>");
    open_columns(page, &details->family);
    cm_html(out, "<section><h2>Signature</h2><ol class=signature>");
    for (size_t i = 0; i < group->signature.count; i++)
        cm_html(out, "<li><code>", group->signature.items[i], "</code></li>");
    cm_html(out, "</ol></section>");
    cm_page_add_breakdown(page, &details->breakdown);
    cm_html(out, "</aside></div>");
    cm_page_close(page);
}

void cm_page_family(const cm_page *page, const cm_details *details) {
    const cm_family *family = &details->family;
    const cm_location *at = &family->culprit.location;
    cm_buf *out = page->out;
    open_heading(page, cm_family_title(family, page->arena), family);
    if (at->file.size && at->line)
        cm_html(out, "<code class=place>", at->file, ":", at->line, "</code> · ");
    else if (at->file.size)
        cm_html(out, "<code class=place>", at->file, "</code> · ");
    if (family->culprit.image.size)
        cm_html(out, "in ", family->culprit.image, " · ");
    cm_html(out, "family <code class=id>", family->group.name, "</code>");
    if (family->ids.count > 1)
        cm_html(out, " · joined from ", (int64_t)family->ids.count, " ids");
    cm_html(out, "</p></div>");
    open_columns(page, family);
    cm_page_add_triage(page, details);
    cm_page_add_breakdown(page, &details->breakdown);
    cm_page_add_history(&details->history, out);
    cm_html(out, "</aside></div>");
    cm_page_close(page);
}
