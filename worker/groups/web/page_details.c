// The pages that show stacks: one group's, and the failures'.
#include "groups/web/pages.h"

static void add_frame(const cm_crash *crash, const cm_call_cursor *at, cm_buf *out) {
    const cm_location place = at->location ? *at->location : (cm_location){0};
    const cm_image *image = cm_frame_image(crash, at->frame);
    cm_html(out, "<li class=\"frame", place.function.size ? "" : " unknown", "\"><i>",
            (int)at->number, "</i><div><code>", cm_str_or(place.function, cm_str_of("??")),
            "</code>");
    if (at->is_inline)
        cm_html(out, " <span class=\"mark inline\">inlined</span>");
    else if (at->chain->ambiguous)
        cm_html(out, " <span class=\"mark back\">ambiguous</span>");
    if (place.file.size && place.line)
        cm_html(out, "<small>", place.file, ":", place.line, "</small>");
    else if (place.file.size)
        cm_html(out, "<small>", place.file, "</small>");
    cm_str name = image ? image->name : (cm_str){0};
    cm_html(out, "</div><small>", name, "", name.size && at->frame->has_address ? "+" : "", "");
    if (at->frame->has_address)
        cm_buf_add_hex(out, at->frame->address);
    bool is_weak = at->frame->trust == CM_TRUST_SCAN || at->frame->trust == CM_TRUST_CFI_SCAN;
    cm_html(out, "</small><span class=\"trust", is_weak ? " weak" : "",
            "\" title=\"How the frame was found\">", cm_trust_name(at->frame->trust),
            "</span></li>");
}

static void add_sample(const cm_sample *sample, bool is_open, cm_buf *out) {
    const cm_crash *crash = sample->result.crash;
    CM_SCOPED(cm_buf) address = {0};
    if (crash->has_fault_address)
        cm_buf_add_hex(&address, crash->fault_address);
    const cm_str facts[] = {crash->origin.release, crash->reason, cm_buf_str(&address), crash->os,
                            crash->arch};
    cm_html(out, "<details class=sample", is_open ? " open" : "", "><summary>",
            CM_AGO(sample->time), "");
    for (size_t i = 0; i < CM_COUNT(facts); i++)
        if (facts[i].size)
            cm_html(out, " · ", facts[i], "");
    cm_html(out, " <code>", crash->origin.id, "</code>");
    if (sample->result.verdict.provisional)
        cm_html(out, " <span class=mark title=\"Late symbols may move it\">provisional</span>");
    cm_html(out, "</summary>");
    if (sample->result.stated->failure_message.size)
        cm_html(out, "<p class=message>", sample->result.stated->failure_message, "</p>");
    for (cm_str rest = crash->message, line; cm_str_next_line(&rest, &line);)
        cm_html(out, "<p class=message>", line, "</p>");
    cm_html(out, "<ol>");
    for (cm_call_cursor at = {0}; cm_thread_next_call(crash->threads, &at);)
        add_frame(crash, &at, out);
    if (crash->threads->truncated)
        cm_html(out, "<li class=\"frame unknown\"><i>…</i><div>The stack goes on.</div></li>");
    cm_html(out, "</ol></details>");
}

static void add_share(int64_t count, int64_t of, cm_buf *out) {
    int percent = (int)((count * 100 + of - 1) / CM_MAX(of, 1));
    cm_html(out, "<td class=number>", count, "</td><td class=share><svg viewBox=\"0 0 100 1\"");
    cm_html(out, " preserveAspectRatio=none><rect height=1 width=", percent, " /></svg></td>");
}

static void add_releases(const cm_group_details *details, cm_buf *out) {
    cm_html(out, "<section><h2>Releases</h2><table><tr><th>Release<th class=number>Crashes"
                 "<th class=share><th class=number>First seen<th class=number>Last seen</tr>");
    for (size_t i = 0; i < details->releases.count; i++) {
        const cm_group_release *each = &details->releases.items[i];
        cm_html(out, "<tr><td>", cm_str_or(each->name, cm_str_of("not given")), "</td>");
        add_share(each->count, details->group.figures.count, out);
        cm_html(out, "<td class=number>", CM_AGO(each->first_seen), "</td><td class=number>",
                CM_AGO(each->last_seen), "</td></tr>");
    }
    cm_html(out, "</table></section>");
}

static void add_heading(const cm_group *group, cm_buf *out) {
    const cm_filter family = {.project = group->project, .family = group->family};
    cm_html(out, "<div class=title><h1><code>", cm_page_title_of(group), "</code>");
    cm_page_add_marks(group, out);
    cm_html(out, "</h1><p>", group->project, "", group->project.size ? " · " : "",
            "signature <code>", group->name, "</code> · family <a href=\"./", family, "\"><code>",
            group->family, "</code></a> · rules <code>", group->rules, "</code></p></div>");
    cm_html(out, "<div class=\"tiles four\"><div class=tile><b>", group->figures.count,
            "</b>crashes</div><div class=tile><b>");
    cm_page_add_users(group->figures.users, "", out);
    cm_html(out, "</b>users</div><div class=tile><b>", CM_AGO(group->figures.first_seen),
            "</b>first seen</div><div class=tile><b>", CM_AGO(group->figures.last_seen),
            "</b>last seen</div></div>");
}

void cm_page_group_details(const cm_group_details *details, const cm_filter *filter, cm_buf *out) {
    const cm_group *group = &details->group;
    cm_page_open(cm_page_title_of(group), "group", filter, out);
    add_heading(group, out);
    cm_html(out, "<section><h2>Trend");
    cm_page_add_spans("group", filter, out);
    cm_html(out, "</h2><div class=inside>");
    cm_page_add_chart(&group->figures.trend, out);
    cm_html(out, "</div></section><div class=pair><section><h2>Signature</h2><ol class=signature>");
    for (size_t i = 0; i < group->signature.count; i++)
        cm_html(out, "<li><code>", group->signature.items[i], "</code></li>");
    cm_html(out, "</ol></section>");
    add_releases(details, out);
    cm_html(out, "</div><section><h2>Samples</h2>");
    for (size_t i = 0; i < group->samples.count; i++)
        add_sample(&group->samples.items[i], i == 0, out);
    if (!group->samples.count)
        cm_html(out, "<p class=inside>None is left. The group's next crash will be one.</p>");
    cm_html(out, "</section>");
    cm_page_close(out);
}

static void add_reason(const cm_group *reason, cm_buf *out) {
    const cm_samples *samples = &reason->samples;
    cm_html(out, "<details class=family><summary class=row><div class=what><span class=name>",
            reason->name, "</span><p>", reason->project, "");
    if (samples->count)
        cm_html(out, "", reason->project.size ? " · " : "", "",
                samples->items[0].result.stated->failure_message, "");
    cm_html(out, "</p></div>");
    cm_page_add_figures(&reason->figures, "", out);
    cm_html(out, "</summary>");
    for (size_t i = 0; i < samples->count; i++)
        add_sample(&samples->items[i], i == 0, out);
    cm_html(out, "</details>");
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
        add_share(image->blocks, list->images.items[0].blocks, out);
        cm_html(out, "<td class=number>", image->count, "</td></tr>");
    }
    cm_html(out, "</table></section>");
}

void cm_page_failure_list(const cm_failure_list *list, const cm_filter *filter, cm_buf *out) {
    const cm_overview *all = &list->overview;
    cm_page_open(cm_str_of("Failures"), "failures", filter, out);
    if (list->reasons.count)
        cm_html(
            out, "<div class=title><h1>", all->failures, " of ", all->failures + all->crashes,
            " crashes are not grouped</h1><p>Add their symbols with <code>crashmill symbols add"
            "</code>, and <code>crashmill reprocess</code> moves them to their groups.</p></div>");
    if (all->projects.count > 1) {
        cm_html(out, "<form action=failures>");
        cm_page_add_menu("project", "All projects", &all->projects, filter->project, out);
        cm_html(out, "<button>Apply</button></form>");
    }
    if (list->reasons.count) {
        cm_html(out, "<section><div class=\"row head\"><span>Reason</span>");
        cm_page_add_spans("failures", filter, out);
        cm_html(out, "<span class=number>Crashes</span><span class=number>Users</span>"
                     "<span class=number>Last seen</span></div>");
    } else {
        cm_html(out, "<section class=empty><h1>No failures</h1><p>Crashes that cannot be grouped"
                     " appear here, with the symbols that they lack.</p>");
    }
    for (size_t i = 0; i < list->reasons.count; i++)
        add_reason(&list->reasons.items[i], out);
    cm_html(out, "</section>");
    if (list->images.count)
        add_images(list, out);
    cm_page_close(out);
}
