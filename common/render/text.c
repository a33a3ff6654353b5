#include "render/text.h"

#include "base/text.h"

void cm_render_field_text(const char *label, cm_str text, cm_buf *out) {
    if (!text.size)
        return;
    cm_buf_printf(out, "  %-10s ", label);
    cm_text_add_printable(out, text);
    cm_buf_add_char(out, '\n');
}

void cm_render_summary_text(const cm_result *result, cm_buf *out) {
    const cm_crash *crash = result->crash;
    const cm_verdict *verdict = &result->verdict;
    CM_SCOPED(cm_buf) line = {0};
    cm_buf_add(out, "Crash ");
    cm_text_add_printable(out, crash->origin.id);
    cm_buf_add_char(out, '\n');
    cm_render_field_text("project", crash->origin.project, out);
    cm_render_field_text("release", crash->origin.release, out);
    cm_render_field_text("time", crash->timestamp, out);
    cm_buf_add_str(&line, crash->reason);
    if (crash->has_fault_address) {
        cm_buf_add(&line, line.size ? " at " : "a fault at ");
        cm_buf_add_hex(&line, crash->fault_address);
    }
    cm_render_field_text("reason", cm_buf_str(&line), out);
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
    cm_render_field_text(verdict->failure ? "unresolved" : "family", cm_buf_str(&line), out);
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
    cm_buf_add(out, depth + 1 < chain->depth ? " (inlined)"
                    : chain->ambiguous       ? " (or a function with the same code)"
                                             : "");
}

static void add_place(const cm_crash *crash, const cm_frame *frame, cm_buf *out) {
    const cm_image *image = cm_frame_image(crash, frame);
    if (image)
        cm_text_add_printable(out, image->name);
    if (frame->has_address) {
        cm_buf_add(out, image ? "+" : "");
        cm_buf_add_hex(out, frame->address);
    }
}

static void add_frames(const cm_crash *crash, const cm_thread *thread, cm_buf *out) {
    enum { WIDEST_PLACE = 40 };
    CM_SCOPED(cm_buf) text = {0};
    size_t width = 0;
    for (size_t i = 0; i < thread->frame_count; i++, text.size = 0) {
        add_place(crash, &thread->frames[i], &text);
        width = CM_MIN(CM_MAX(width, text.size), WIDEST_PLACE);
    }
    bool is_guess = false;
    for (cm_call_cursor at = {0}; cm_thread_next_call(thread, &at); text.size = 0) {
        // In our own walks, all that follows a guess rests on it.
        is_guess = at.frame->trust == CM_TRUST_SCAN ||
                   (crash->is_walked && (is_guess || at.frame->trust == CM_TRUST_CFI_SCAN));
        add_place(crash, at.frame, &text);
        cm_buf_printf(out, "  #%-3zu %-*s  ", at.number, (int)width, cm_buf_cstr(&text));
        if (at.location) {
            cm_render_location_text(at.chain, at.depth, out);
        } else {
            text.size = 0;
            cm_explain_frame(crash, at.frame, &text);
            cm_buf_add(out, "?? ");
            cm_text_add_printable(out, cm_buf_str(&text));
        }
        cm_buf_add(out, at.frame->is_tail_call && !at.is_inline ? " (tail call)" : "");
        cm_buf_add(out, is_guess ? " (a guess)\n" : "\n");
    }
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

static void add_thread(const cm_crash *crash, size_t index, cm_buf *out) {
    const cm_thread *thread = &crash->threads[index];
    cm_buf_add(out, "\nThread ");
    add_thread_name(crash, index, out);
    cm_buf_add(out, index == crash->crashed ? " (crashed)\n" : "\n");
    if (thread->chains)
        add_frames(crash, thread, out);
    if (!thread->chains || thread->truncated)
        cm_buf_add(out, "  (further frames are left out)\n");
}

void cm_render_text(const cm_result *result, cm_buf *out) {
    const cm_crash *crash = result->crash;
    cm_render_summary_text(result, out);
    if (crash->thread_count)
        add_thread(crash, crash->crashed, out);
    if (result->call_chain.count) {
        cm_buf_add_char(out, '\n');
        cm_render_call_chain_text(result, out);
    }
    for (size_t i = 0; i < crash->thread_count && !result->crashed_thread_only; i++)
        if (i != crash->crashed)
            add_thread(crash, i, out);
}
