#include "render/text.h"

#include "base/string_map.h"
#include "base/text.h"
#include "render/stack.h"

static const cm_text_style plain;

static void add_field(const cm_text_style *style, const char *label, cm_ink ink, cm_str text,
                      cm_buf *out) {
    if (!text.size)
        return;
    cm_buf_printf(out, "  %-10s ", label);
    cm_style_add(style, ink, text, out);
    cm_buf_add_char(out, '\n');
}

void cm_render_field_text(const char *label, cm_str text, cm_buf *out) {
    add_field(&plain, label, CM_INK_PLAIN, text, out);
}

static void add_summary(const cm_result *result, const cm_text_style *style, cm_buf *out) {
    const cm_crash *crash = result->crash;
    const cm_verdict *verdict = &result->verdict;
    CM_SCOPED(cm_buf) line = {0};
    cm_style_add(style, CM_INK_HEADING, cm_str_of("Crash "), out);
    cm_text_add_printable(out, crash->origin.id);
    cm_buf_add_char(out, '\n');
    cm_render_field_text("project", crash->origin.project, out);
    cm_render_field_text("release", crash->origin.release, out);
    if (crash->kind != CM_KIND_CRASH)
        cm_render_field_text("kind", cm_str_of(cm_kind_name(crash->kind)), out);
    cm_render_field_text("time", crash->timestamp, out);
    cm_buf_add_str(&line, crash->reason);
    if (crash->has_fault_address) {
        cm_buf_add(&line, line.size ? " at " : "a fault at ");
        cm_buf_add_hex(&line, crash->fault_address);
    }
    add_field(style, "reason", CM_INK_ALERT, cm_buf_str(&line), out);
    cm_render_field_text("message", crash->message, out);

    line.size = 0;
    if (verdict->failure) {
        cm_buf_printf(&line, "none (%s): ", cm_failure_name(verdict->failure));
        cm_explain_verdict(result, &line);
    } else {
        cm_buf_printf(&line, "%s  ", verdict->signature_id);
    }
    for (size_t i = 0; i < verdict->name_count; i++) {
        cm_buf_add(&line, i ? " | " : "");
        cm_buf_add_str(&line, verdict->names[i]);
    }
    cm_buf_add(&line, verdict->provisional ? "  (provisional: late symbols may change it)" : "");
    cm_render_field_text("signature", cm_buf_str(&line), out);

    line.size = 0;
    cm_buf_add(&line, verdict->failure ? verdict->unresolved_id : verdict->family_id);
    if (!verdict->failure && verdict->culprit.location.function.size) {
        cm_buf_add(&line, "  ");
        cm_render_location_text(&(cm_inline_chain){&verdict->culprit.location, .depth = 1}, 0,
                                &line);
    }
    add_field(style, verdict->failure ? "unresolved" : "family", CM_INK_HEADING, cm_buf_str(&line),
              out);
}

void cm_render_summary_text(const cm_result *result, cm_buf *out) {
    add_summary(result, &plain, out);
}

void cm_render_location_text(const cm_inline_chain *chain, uint32_t depth, cm_buf *out) {
    const cm_location *location = &chain->locations[depth];
    cm_text_add_printable(out, location->function);
    if (location->file.size) {
        cm_buf_add(out, " at ");
        cm_text_add_printable(out, location->file);
        if (location->line)
            cm_buf_printf(out, ":%u", location->line);
    }
    cm_buf_add(out, cm_render_chain_remark(chain, depth));
}

static void add_thread_name(const cm_crash *crash, size_t index, cm_buf *out) {
    const cm_thread *thread = &crash->threads[index];
    if (thread->id.size)
        cm_text_add_printable(out, thread->id);
    else
        cm_buf_printf(out, "#%zu", index);
    if (thread->name.size) {
        cm_buf_add(out, " \"");
        cm_text_add_printable(out, thread->name);
        cm_buf_add_char(out, '"');
    }
}

void cm_render_call_text(const cm_crash *crash, const cm_call_cursor *at, cm_buf *out) {
    const cm_image *image = cm_frame_image(crash, at->frame);
    bool has_image = image && image->name.size;
    if (has_image) {
        cm_text_add_printable(out, image->name);
        cm_buf_add_char(out, !at->location && at->frame->has_address ? '+' : '!');
    }
    if (at->location)
        cm_render_location_text(at->chain, at->depth, out);
    else if (at->frame->has_address)
        cm_buf_add_hex(out, at->frame->address);
    else
        cm_buf_add(out, "??");
    cm_buf_add(out, at->frame->is_tail_call && !at->is_inline ? " (tail call)" : "");
}

void cm_render_call_chain_text(const cm_result *result, cm_buf *out) {
    const cm_call_chain *chain = &result->call_chain;
    cm_buf_add(out, "Call chain\n");
    for (size_t i = 0, number = 0; i < chain->count; i++) {
        const cm_chain_link *link = &chain->links[i];
        cm_buf_add(out, i ? "  called from thread " : "  thread ");
        add_thread_name(result->crash, link->thread, out);
        cm_buf_add_char(out, '\n');
        const cm_thread *thread = &result->crash->threads[link->thread];
        for (cm_call_cursor at = {0}; cm_thread_next_call(thread, &at);) {
            if (at.number < link->first_call || at.number >= link->end_call)
                continue;
            cm_buf_printf(out, "    #%-3zu ", number++);
            cm_render_call_text(result->crash, &at, out);
            cm_buf_add_char(out, '\n');
        }
    }
    if (chain->unknown_caller.size) {
        cm_buf_add(out, "  called from thread ");
        cm_text_add_printable(out, chain->unknown_caller);
        cm_buf_add(out, ", which the report does not hold\n");
    }
}

static void add_thread(const cm_result *result, size_t index, const cm_text_style *style,
                       cm_buf *out) {
    const cm_thread *thread = &result->crash->threads[index];
    CM_SCOPED(cm_buf) heading = {0};
    cm_buf_add(&heading, "Thread ");
    add_thread_name(result->crash, index, &heading);
    cm_buf_add(&heading, index == result->crash->crashed ? " (crashed)" : "");
    cm_buf_add_char(out, '\n');
    cm_style_add(style, CM_INK_HEADING, cm_buf_str(&heading), out);
    cm_buf_add_char(out, '\n');
    if (thread->chains)
        cm_render_stack_text(result, index, style, out);
    if (!thread->chains || thread->truncated)
        cm_buf_add(out, "  (further frames are left out)\n");
}

// Says it once for each image, and once for all the frames that lie in none.
static void add_causes(const cm_crash *crash, const cm_text_style *style, cm_buf *out) {
    CM_SCOPED(cm_string_map) seen = {0};
    CM_SCOPED(cm_buf) cause = {0};
    bool has_heading = false;
    for (size_t index = 0; index < crash->thread_count; index++) {
        const cm_thread *thread = &crash->threads[index];
        for (size_t i = 0; thread->chains && i < thread->frame_count; i++) {
            const cm_frame *frame = &thread->frames[i];
            const int32_t kind[] = {frame->image,
                                    frame->image == CM_NO_IMAGE && frame->has_address};
            if (thread->chains[i].depth || (*cm_string_map_at(&seen, CM_BYTES_OF(kind)))++)
                continue;
            if (!has_heading) {
                cm_buf_add_char(out, '\n');
                cm_style_add(style, CM_INK_HEADING, cm_str_of("Why frames show ??"), out);
                cm_buf_add_char(out, '\n');
                has_heading = true;
            }
            cause.size = 0;
            cm_explain_frame(crash, frame, &cause);
            cm_buf_add(out, "  ");
            cm_style_add(style, CM_INK_NOTE, cm_buf_str(&cause), out);
            cm_buf_add_char(out, '\n');
        }
    }
}

void cm_render_text(const cm_result *result, const cm_text_style *style, cm_buf *out) {
    const cm_crash *crash = result->crash;
    add_summary(result, style, out);
    if (crash->thread_count)
        add_thread(result, crash->crashed, style, out);
    if (result->call_chain.count) {
        cm_buf_add_char(out, '\n');
        cm_render_call_chain_text(result, out);
    }
    for (size_t i = 0; i < crash->thread_count && !result->crashed_thread_only; i++)
        if (i != crash->crashed)
            add_thread(result, i, style, out);
    add_causes(crash, style, out);
}
