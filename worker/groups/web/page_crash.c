// The page of one crash.
#include "base/clock.h"
#include "groups/web/parts/parts.h"

static void add_fact(cm_str name, cm_str value, cm_buf *out) {
    if (value.size)
        cm_html(out, "<tr><th>", name, "<td>", value, "</td></tr>");
}

static void add_facts(const cm_crash_details *details, const cm_crash *crash, cm_buf *out) {
    CM_SCOPED(cm_buf) address = {0};
    if (crash->has_fault_address)
        cm_buf_add_hex(&address, crash->fault_address);
    cm_html(out, "<section class=facts><h2>Facts and tags</h2><table>");
    add_fact(cm_str_of("time"), cm_str_of(cm_clock_timestamp(details->time).text), out);
    add_fact(cm_str_of("release"), details->release, out);
    add_fact(cm_str_of("kind"), details->kind, out);
    add_fact(cm_str_of("reason"), crash->reason, out);
    add_fact(cm_str_of("address"), cm_buf_str(&address), out);
    add_fact(cm_str_of("system"), crash->os, out);
    add_fact(cm_str_of("architecture"), crash->arch, out);
    for (size_t i = 0; i < crash->tag_count; i++)
        add_fact(crash->tags[i].key, crash->tags[i].value, out);
    cm_html(out, "</table></section>");
}

static void add_thread(const cm_page *page, const cm_result *result, size_t index) {
    const cm_thread *thread = &result->crash->threads[index];
    bool has_crashed = index == result->crash->crashed;
    cm_html(page->out, "<details class=\"sample thread\"", has_crashed ? " open" : "",
            "><summary>Thread ");
    cm_page_add_remarks((cm_str[]){thread->id, thread->name}, 2, page->out);
    if (has_crashed)
        cm_html(page->out, " <span class=\"mark spiking\">crashed</span>");
    cm_html(page->out, "</summary>");
    cm_page_add_stack(page, result, index, has_crashed);
    cm_html(page->out, "</details>");
}

static void add_threads(const cm_page *page, const cm_result *result) {
    const cm_crash *crash = result->crash;
    cm_html(page->out, "<section><h2>Threads</h2>");
    cm_page_add_messages(result, page->out);
    if (crash->crashed < crash->thread_count)
        add_thread(page, result, crash->crashed);
    for (size_t i = 0; i < crash->thread_count; i++)
        if (i != crash->crashed)
            add_thread(page, result, i);
    cm_html(page->out, "</section>");
}

static void add_images(const cm_crash *crash, cm_buf *out) {
    cm_html(out, "<section class=images><h2>Images</h2><table>");
    for (const cm_image *image = crash->images; image < crash->images + crash->image_count; image++)
        cm_html(out, "<tr><td><span class=name>", image->name, "</span><small><code>", image->id,
                "</code></small></td><td class=number>",
                image->symbols && image->symbols->state == CM_SYMBOLS_FOUND ? "has symbols"
                                                                            : "no symbols",
                "</td></tr>");
    cm_html(out, "</table></section>");
}

static void add_heading(const cm_page *page, const cm_crash_details *details) {
    cm_str project = details->place.project;
    cm_html(page->out, "<div class=title><h1>Crash <code>", details->place.id, "</code></h1><p>",
            details->project_title, "", project.size ? " · " : "", "", CM_AGO(details->time),
            " · ");
    cm_filter variant = cm_page_group_link(page, &(cm_group){.project = project,
                                                             .name = details->signature,
                                                             .kind = details->kind}),
              family = variant;
    family.id = details->family;
    if (details->is_failure)
        cm_html(page->out, "not grouped: <a href=\"failures", family, "\">", details->signature,
                "</a>");
    else
        cm_html(page->out, "family <a href=\"family", family, "\"><code>", details->family,
                "</code></a> · signature <a href=\"group", variant, "\"><code>", details->signature,
                "</code></a>");
    cm_html(page->out, "</p></div>");
}

// The whole result, or else its short form, or one with no crash.
static cm_result read_result(const cm_sample *sample, cm_arena *arena) {
    CM_AUTO(cm_json) json = cm_json_create();
    cm_result whole;
    return sample->whole.size && cm_result_read(json, sample->whole, CM_RESULT_WHOLE, arena, &whole,
                                                &(cm_error){0})
               ? whole
               : sample->result;
}

void cm_page_crash(const cm_page *page, const cm_crash_details *details, bool may_have_report) {
    cm_buf *out = page->out;
    cm_result result = read_result(&details->sample, page->arena);
    cm_page_open(page, details->place.id);
    add_heading(page, details);
    cm_html(out, "<div class=columns><div>");
    if (result.crash)
        add_threads(page, &result);
    if (result.crash && result.crash->breadcrumb_count)
        cm_page_add_breadcrumbs(page, result.crash);
    if (!details->sample.whole.size)
        cm_html(out, "<section class=empty><p>The whole result of this crash is no longer "
                     "kept.</p></section>");
    if (result.crash && result.crash->image_count)
        add_images(result.crash, out);
    cm_html(out, "</div><aside>");
    add_facts(details, result.crash ? result.crash : &(cm_crash){0}, out);
    if (may_have_report) {
        cm_html(out, "<section><h2>Original report</h2><div class=inside>");
        if (cm_page_require_writer(page, "download it"))
            cm_html(out, "<a class=report href=\"report",
                    cm_page_link(page, details->place.project, details->place.id),
                    "\">Download it as it was sent</a>");
        cm_html(out, "</div></section>");
    }
    cm_html(out, "</aside></div>");
    cm_page_close(page);
}
