// The pages that show stacks: one group's, and the failures'.
#include "groups/web/pages.h"

static void add_frame(const cm_json_node *frame, int number, cm_buf *out) {
    cm_str function = cm_json_text_at(frame, "function"), file = cm_json_text_at(frame, "file");
    cm_str image = cm_json_text_at(frame, "image"), line = cm_json_text_at(frame, "line");
    cm_str place = cm_json_text_at(frame, "offset|address"),
           trust = cm_json_text_at(frame, "trust");
    cm_html(out, "<li class=\"frame%c\"><i>%d</i><div><code>%s</code>",
            function.size ? "" : " unknown", number, cm_str_or(function, cm_str_of("??")));
    if (cm_json_true_at(frame, "inline"))
        cm_html(out, " <span class=\"mark inline\">inlined</span>");
    if (cm_json_true_at(frame, "ambiguous"))
        cm_html(out, " <span class=\"mark back\">ambiguous</span>");
    if (file.size)
        cm_html(out, "<small>%s%c%s</small>", file, line.size ? ":" : "", line);
    cm_html(out, "</div><small>%s%c%s</small>", image, image.size && place.size ? "+" : "", place);
    cm_html(out, "<span class=\"trust%c\" title=\"How the frame was found\">%s</span></li>",
            cm_str_holds(trust, "scan") ? " weak" : "", trust);
}

static void add_sample(const cm_json_node *sample, bool is_open, cm_buf *out) {
    static const char *const facts[] = {"release", "reason", "fault_address", "os", "arch"};
    const cm_json_node *frames = cm_json_at(sample, "frames");
    cm_str message = cm_json_text_at(sample, "message"),
           failure = cm_json_text_at(sample, "failure");
    cm_html(out, "<details class=sample%c><summary>", is_open ? " open" : "");
    cm_html_time(out, cm_json_text_at(sample, "time"));
    for (size_t i = 0; i < CM_COUNT(facts); i++)
        if (cm_json_text_at(sample, facts[i]).size)
            cm_html(out, " · %s", cm_json_text_at(sample, facts[i]));
    cm_html(out, " <code>%s</code>", cm_json_text_at(sample, "id"));
    if (cm_json_true_at(sample, "provisional"))
        cm_html(out, " <span class=mark title=\"Late symbols may move it\">provisional</span>");
    cm_html(out, "</summary>");
    if (failure.size)
        cm_html(out, "<p class=message>%s</p>", failure);
    for (cm_str line; cm_str_next_line(&message, &line);)
        cm_html(out, "<p class=message>%s</p>", line);
    cm_html(out, "<ol>");
    for (uint32_t i = 0; i < frames->count; i++)
        add_frame(&frames->items[i], (int)i, out);
    if (cm_json_true_at(sample, "truncated"))
        cm_html(out, "<li class=\"frame unknown\"><i>…</i><div>The stack goes on.</div></li>");
    cm_html(out, "</ol></details>");
}

static void add_share(int64_t count, int64_t of, cm_buf *out) {
    cm_html(out,
            "<td class=number>%n</td><td class=share><svg viewBox=\"0 0 100 1\""
            " preserveAspectRatio=none><rect height=1 width=%d /></svg></td>",
            count, (int)((count * 100 + of - 1) / CM_MAX(of, 1)));
}

static void add_releases(const cm_json_node *group, cm_buf *out) {
    const cm_json_node *releases = cm_json_at(group, "by_release");
    cm_html(
        out,
        "<section><h2>Releases</h2><table><tr><th>Release<th class=number>Crashes<th class=share>"
        "<th class=number>First seen<th class=number>Last seen</tr>");
    for (uint32_t i = 0; i < releases->count; i++) {
        const cm_json_node *each = &releases->items[i], *name = cm_json_at(each, "release");
        cm_html(out, "<tr><td>%s</td>",
                name->type == CM_JSON_STRING ? name->text : cm_str_of("not given"));
        add_share(cm_html_number(each, "count"), cm_html_number(group, "count"), out);
        cm_html(out, "<td class=number>");
        cm_html_time(out, cm_json_text_at(each, "first_seen"));
        cm_html(out, "</td><td class=number>");
        cm_html_time(out, cm_json_text_at(each, "last_seen"));
        cm_html(out, "</td></tr>");
    }
    cm_html(out, "</table></section>");
}

void cm_page_group(const cm_json_node *data, const cm_filter *filter, cm_buf *out) {
    const cm_json_node *names = cm_json_at(data, "signature"),
                       *samples = cm_json_at(data, "samples");
    cm_str id = cm_json_text_at(data, "signature_id"),
           title = names->count ? names->items[0].text : id;
    cm_str project = cm_json_text_at(data, "project"), family = cm_json_text_at(data, "family_id");
    cm_page_open(title, "group", filter, out);
    cm_html(out, "<div class=title><h1><code>%s</code>", title);
    cm_page_add_marks(data, out);
    cm_html(out, "</h1><p>%s%csignature <code>%s</code> · family <a href=\"./", project,
            project.size ? " · " : "", id);
    cm_page_add_query(&(cm_filter){.project = project, .family = family}, out);
    cm_html(out, "\"><code>%s</code></a> · rules <code>%s</code></p></div>", family,
            cm_json_text_at(data, "rules"));
    cm_html(out,
            "<div class=\"tiles four\"><div class=tile><b>%n</b>crashes</div>"
            "<div class=tile><b>",
            cm_html_number(data, "count"));
    cm_html_users(out, data, "users", "");
    cm_html(out, "</b>users</div><div class=tile><b>");
    cm_html_time(out, cm_json_text_at(data, "first_seen"));
    cm_html(out, "</b>first seen</div><div class=tile><b>");
    cm_html_time(out, cm_json_text_at(data, "last_seen"));
    cm_html(out, "</b>last seen</div></div><section><h2>Trend");
    cm_page_add_spans("group", filter, out);
    cm_html(out, "</h2><div class=inside>");
    cm_html_chart(out, data);
    cm_html(out, "</div></section><div class=pair><section><h2>Signature</h2><ol class=signature>");
    for (uint32_t i = 0; i < names->count; i++)
        cm_html(out, "<li><code>%s</code></li>", names->items[i].text);
    cm_html(out, "</ol></section>");
    add_releases(data, out);
    cm_html(out, "</div><section><h2>Samples</h2>");
    for (uint32_t i = 0; i < samples->count; i++)
        add_sample(&samples->items[i], i == 0, out);
    if (!samples->count)
        cm_html(out, "<p class=inside>None is left. The group's next crash will be one.</p>");
    cm_html(out, "</section>");
    cm_page_close(out);
}

static void add_reason(const cm_json_node *reason, cm_buf *out) {
    const cm_json_node *samples = cm_json_at(reason, "samples");
    cm_str project = cm_json_text_at(reason, "project");
    cm_html(out,
            "<details class=family><summary class=row><div class=what><span class=name>%s</span>"
            "<p>%s%c%s</p></div>",
            cm_json_text_at(reason, "reason"), project, project.size && samples->count ? " · " : "",
            samples->count ? cm_json_text_at(samples->items, "failure") : (cm_str){0});
    cm_html_sparkline(out, cm_json_at(reason, "trend"));
    cm_html(out, "<span class=\"number count\">%n</span><span class=\"number users\">",
            cm_html_number(reason, "count"));
    cm_html_users(out, reason, "users", "");
    cm_html(out, "</span>");
    cm_html_time(out, cm_json_text_at(reason, "last_seen"));
    cm_html(out, "</summary>");
    for (uint32_t i = 0; i < samples->count; i++)
        add_sample(&samples->items[i], i == 0, out);
    cm_html(out, "</details>");
}

static void add_images(const cm_json_node *images, cm_buf *out) {
    cm_html(
        out,
        "<section><h2>Images without symbols</h2><table><tr><th>Image"
        "<th class=number title=\"Crashes that failed at a frame in this image\">Blocks<th "
        "class=share>"
        "<th class=number title=\"Failed crashes that have a frame in this image\">Seen in</tr>");
    for (uint32_t i = 0; i < images->count; i++) {
        const cm_json_node *image = &images->items[i];
        cm_str project = cm_json_text_at(image, "project");
        cm_html(out,
                "<tr><td><span class=name>%s</span> <span class=mark>%s</span>"
                "<small>%s%c<code>%s</code></small></td>",
                cm_json_text_at(image, "name"), cm_json_text_at(image, "symbols"), project,
                project.size ? " · " : "",
                cm_str_or(cm_json_text_at(image, "id"), cm_str_of("no id")));
        add_share(cm_html_number(image, "blocks"), cm_html_number(images->items, "blocks"), out);
        cm_html(out, "<td class=number>%n</td></tr>", cm_html_number(image, "count"));
    }
    cm_html(out, "</table></section>");
}

void cm_page_failures(const cm_json_node *data, const cm_filter *filter, cm_buf *out) {
    const cm_json_node *reasons = cm_json_at(data, "reasons"), *images = cm_json_at(data, "images");
    int64_t failures = cm_html_number(data, "totals.failures");
    cm_page_open(cm_str_of("Failures"), "failures", filter, out);
    if (reasons->count)
        cm_html(
            out,
            "<div class=title><h1>%n of %n crashes are not grouped</h1><p>Add their symbols with "
            "<code>crashmill symbols add</code>, and <code>crashmill reprocess</code> moves them to"
            " their groups.</p></div>",
            failures, failures + cm_html_number(data, "totals.crashes"));
    if (cm_json_at(data, "projects")->count > 1) {
        cm_html(out, "<form action=failures>");
        cm_page_add_menu("project", "All projects", cm_json_at(data, "projects"), filter->project,
                         out);
        cm_html(out, "<button>Apply</button></form>");
    }
    if (reasons->count) {
        cm_html(out, "<section><div class=\"row head\"><span>Reason</span>");
        cm_page_add_spans("failures", filter, out);
        cm_html(out, "<span class=number>Crashes</span><span class=number>Users</span>"
                     "<span class=number>Last seen</span></div>");
    } else {
        cm_html(
            out,
            "<section class=empty><h1>No failures</h1>"
            "<p>Crashes that cannot be grouped appear here, with the symbols that they lack.</p>");
    }
    for (uint32_t i = 0; i < reasons->count; i++)
        add_reason(&reasons->items[i], out);
    cm_html(out, "</section>");
    if (images->count)
        add_images(images, out);
    cm_page_close(out);
}
