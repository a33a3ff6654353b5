// A sample and its stack.
#include "groups/web/parts/parts.h"
#include "signature/replay.h"

enum { MOST_SOURCES = 5 }; // Each takes two reads of the store.

// It leaves the row open.
static void add_frame(const cm_page *page, const cm_crash *crash, const cm_call_cursor *at,
                      const char *role) {
    cm_buf *out = page->out;
    const cm_location place = at->location ? *at->location : (cm_location){0};
    const cm_image *image = cm_frame_image(crash, at->frame);
    cm_html(out, "<li class=\"frame ", role, "", place.function.size ? "" : " unknown", "\"><i>",
            (int)at->number, "</i><div><code>", cm_str_or(place.function, cm_str_of("??")),
            "</code>");
    if (at->is_inline)
        cm_html(out, " <span class=\"mark inline\">inlined</span>");
    else if (at->chain->ambiguous)
        cm_html(out, " <span class=\"mark back\">ambiguous</span>");
    if (place.file.size)
        cm_page_add_place(page, &place, crash->origin.release);
    cm_str name = image ? image->name : (cm_str){0};
    cm_html(out, "</div><small>", name, "", name.size && at->frame->has_address ? "+" : "", "");
    if (at->frame->has_address)
        cm_buf_add_hex(out, at->frame->address);
    bool is_weak = at->frame->trust == CM_TRUST_SCAN || at->frame->trust == CM_TRUST_CFI_SCAN;
    cm_html(out, "</small><span class=\"trust", is_weak ? " weak" : "",
            "\" title=\"How the frame was found\">",
            at->frame->trust == CM_TRUST_PREWALKED ? "" : cm_trust_name(at->frame->trust),
            "</span>");
}

static bool is_own(const cm_call *call) {
    bool is_machinery = call->decision >= CM_DECISION_IN_HANDLER &&
                        call->decision <= CM_DECISION_NOISE && call->decision != CM_DECISION_GUESS;
    return call->decision == CM_DECISION_SIGNED || !(is_machinery || call->system_rule);
}

// The project's own rules may blame a call that the built-in ones take for the system's.
static size_t find_culprit(const cm_result *result, const cm_decisions *all, size_t thread) {
    cm_str blamed = result->verdict.culprit.location.function;
    for (size_t i = 0; thread == result->crash->crashed && blamed.size && i < all->count; i++)
        if (all->calls[i].location && cm_str_equal(all->calls[i].location->function, blamed))
            return i;
    return SIZE_MAX;
}

void cm_page_add_stack(const cm_page *page, const cm_result *result, size_t thread, bool is_open) {
    const cm_crash *crash = result->crash;
    cm_decisions all = cm_replay_decisions(*crash, thread, page->arena);
    size_t culprit = find_culprit(result, &all, thread), system_end = 0, sources = 0;
    bool is_folded = false;
    cm_html(page->out, "<ol class=stack>");
    for (cm_call_cursor at = {0}; cm_thread_next_call(&crash->threads[thread], &at);) {
        if (at.number >= system_end) {
            for (system_end = at.number; system_end < all.count && system_end != culprit &&
                                         !is_own(&all.calls[system_end]);)
                system_end++;
            size_t run = system_end - at.number;
            is_folded = run > 1 && run < all.count;
            if (is_folded)
                cm_html(page->out, "<li><details class=folded><summary>", (int)run,
                        " system frames</summary><ol>");
        }
        bool is_system = at.number < system_end;
        add_frame(page, crash, &at,
                  at.number == culprit ? "own culprit"
                  : is_system          ? "system"
                                       : "own");
        if (is_open && !is_system && at.location && sources++ < MOST_SOURCES)
            cm_page_add_source(page, cm_frame_image(crash, at.frame), at.location,
                               at.number == culprit);
        cm_html(page->out, "</li>");
        if (is_folded && at.number + 1 == system_end)
            cm_html(page->out, "</ol></details></li>");
    }
    if (crash->threads[thread].truncated)
        cm_html(page->out,
                "<li class=\"frame unknown\"><i>…</i><div>The stack goes on.</div></li>");
    cm_html(page->out, "</ol>");
}

void cm_page_add_messages(const cm_result *result, cm_buf *out) {
    const cm_str texts[] = {result->stated->failure_message, result->crash->message};
    for (size_t i = 0; i < CM_COUNT(texts); i++)
        if (texts[i].size)
            cm_html(out, "<p class=message>", CM_LINES(texts[i]), "</p>");
}

static void add_sample(const cm_page *page, cm_str project, const cm_sample *sample, bool is_open) {
    const cm_crash *crash = sample->result.crash;
    cm_buf *out = page->out;
    CM_SCOPED(cm_buf) address = {0};
    if (crash->has_fault_address)
        cm_buf_add_hex(&address, crash->fault_address);
    const cm_str facts[] = {crash->origin.release, crash->reason, cm_buf_str(&address), crash->os,
                            crash->arch};
    cm_html(out, "<details class=sample", is_open ? " open" : "", "><summary>",
            CM_AGO(sample->time), " <span>");
    cm_page_add_remarks(facts, CM_COUNT(facts), out);
    cm_html(out, "</span>");
    if (sample->result.verdict.provisional)
        cm_html(out, " <span class=mark title=\"Late symbols may move it\">provisional</span>");
    cm_html(out, "</summary>");
    cm_page_add_messages(&sample->result, out);
    cm_page_add_stack(page, &sample->result, 0, is_open);
    cm_html(out, "<p class=inside><a class=crash href=\"crash",
            cm_page_link(page, project, crash->origin.id), "\">Open the crash <code>",
            crash->origin.id, "</code></a></p></details>");
}

void cm_page_add_samples(const cm_page *page, cm_str project, cm_samples samples,
                         bool opens_first) {
    for (size_t i = 0; i < samples.count; i++)
        add_sample(page, project, &samples.items[i], opens_first && i == 0);
}
