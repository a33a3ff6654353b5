// The page of the crashes that have no family.
#include "groups/web/pages.h"

// Ends a row that opens to show its samples.
static void close_row(const cm_group *group, cm_buf *out) {
    const cm_samples *samples = &group->samples;
    cm_html(out, "<p>", group->project, "");
    if (samples->count)
        cm_html(out, "", group->project.size ? " · " : "", "",
                samples->items[0].result.stated->failure_message, "");
    cm_html(out, "</p></div>");
    cm_page_add_figures(&group->figures, out);
    cm_html(out, "</summary>");
    for (size_t i = 0; i < samples->count; i++)
        cm_page_add_sample(&samples->items[i], i == 0, out);
    cm_html(out, "</details>");
}

static void add_unresolved(const cm_failure_list *list, const cm_filter *filter, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_html(out, "<section class=unresolved>");
    cm_page_add_head("Unresolved place", "failures", filter, out);
    for (size_t i = 0; i < list->unresolved.count; i++) {
        const cm_family *each = &list->unresolved.items[i];
        cm_html(out, "<details class=family", filter->id.size ? " open" : "",
                "><summary class=row><div class=what><span class=name title=\"", each->group.name,
                "\">", cm_family_title(each, &arena), "</span>");
        if (each->variants.count)
            cm_html(out, " <span class=mark>", each->variants.items[0].name, "</span>");
        cm_page_add_marks(&each->group, out);
        close_row(&each->group, out);
    }
    cm_html(out, "</section>");
    if (filter->offset || list->has_more) {
        cm_html(out, "<footer><span></span>");
        cm_page_add_paging("failures", filter, list->has_more, out);
        cm_html(out, "</footer>");
    }
}

static void add_reasons(const cm_groups *reasons, const cm_filter *filter, cm_buf *out) {
    cm_html(out, "<section class=reasons>");
    cm_page_add_head("Reason", "failures", filter, out);
    for (size_t i = 0; i < reasons->count; i++) {
        cm_html(out, "<details class=family><summary class=row><div class=what><span class=name>",
                reasons->items[i].name, "</span>");
        close_row(&reasons->items[i], out);
    }
    cm_html(out, "</section>");
}

static void add_images(const cm_failure_list *list, cm_buf *out) {
    cm_html(out,
            "<section><h2>Images without symbols</h2><table><tr><th>Image<th class=number"
            " title=\"Crashes that failed at a frame in this image\">Blocks<th class=share><th"
            " class=number title=\"Failed crashes that have a frame in this image\">Seen in</tr>");
    for (size_t i = 0; i < list->images.count; i++) {
        const cm_missing_image *image = &list->images.items[i];
        cm_html(out, "<tr><td><span class=name>", image->name, "</span> <span class=mark>",
                image->symbols, "</span><small>", image->project, "",
                image->project.size ? " · " : "", "<code>",
                cm_str_or(image->id, cm_str_of("no id")), "</code></small></td>");
        cm_page_add_share(image->blocks, list->images.items[0].blocks, out);
        cm_html(out, "<td class=number>", image->count, "</td></tr>");
    }
    cm_html(out, "</table></section>");
}

void cm_page_failure_list(const cm_failure_list *list, const cm_filter *filter, cm_buf *out) {
    const cm_overview *all = &list->overview;
    cm_page_open(cm_str_of("Failures"), "failures", filter, out);
    if (list->reasons.count)
        cm_html(out, "<div class=title><h1>", all->failures, " of ", all->failures + all->crashes,
                " crashes are not grouped</h1><p>Add their symbols with <code>crashmill symbols add"
                "</code>, and <code>crashmill reprocess</code> moves them to their "
                "families.</p></div>");
    if (all->projects.count > 1) {
        cm_html(out, "<form action=failures>");
        cm_page_add_menu("project", "All projects", &all->projects, filter->project, out);
        cm_html(out, "<button>Apply</button></form>");
    }
    if (list->unresolved.count)
        add_unresolved(list, filter, out);
    else if (filter->id.size)
        cm_html(out, "<section><h2>No crash has the unresolved id ", filter->id,
                " now. Its crashes have moved to their families, or expired.</h2></section>");
    if (list->reasons.count)
        add_reasons(&list->reasons, filter, out);
    else
        cm_html(out, "<section class=empty><h1>No failures</h1><p>Crashes that cannot be grouped"
                     " appear here, with the symbols that they lack.</p></section>");
    if (list->images.count)
        add_images(list, out);
    cm_page_close(out);
}
