// A sample and its stack.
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

void cm_page_add_sample(const cm_sample *sample, bool is_open, cm_buf *out) {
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
