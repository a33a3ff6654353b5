#include "render/call_chain.h"

#include "base/text.h"

static void add_thread_id(const cm_crash *crash, size_t index, bool as_json, cm_buf *out) {
    const cm_thread *thread = &crash->threads[index];
    if (!thread->id.size)
        cm_buf_printf(out, as_json ? "\"#%zu\"" : "#%zu", index);
    else if (as_json && !thread->id_is_number)
        cm_text_add_json(out, cm_str_clip(thread->id, CM_MAX_NAME_BYTES));
    else
        cm_text_add_printable(out, thread->id);
}

// Takes a frame and the comma after it.
static cm_str take_frame(cm_str *frames) {
    size_t size = CM_MIN(frames->size, 1);
    while (size < frames->size && !cm_frame_json_ends_at(*frames, size))
        size++;
    cm_str frame = cm_str_head(*frames, size);
    *frames = cm_str_skip(*frames, size + 1);
    return frame;
}

void cm_render_call_chain_json(const cm_result *result, size_t enough_bytes, cm_buf *out) {
    const cm_crash *crash = result->crash;
    CM_SCOPED(cm_buf) frames = {0};
    for (size_t i = 0; i < result->call_chain.count && out->size <= enough_bytes; i++) {
        const cm_chain_link *link = &result->call_chain.links[i];
        frames.size = 0;
        cm_render_frames_json(crash, &crash->threads[link->thread], &frames);
        cm_str rest = cm_buf_str(&frames);
        for (size_t call = 0; call < link->end_call; call++) {
            cm_str frame = take_frame(&rest);
            if (call < link->first_call)
                continue;
            cm_buf_add(out, out->size ? "," : "");
            cm_buf_add_str(out, cm_str_head(frame, frame.size - 1));
            cm_buf_add(out, ",\"thread\":");
            add_thread_id(crash, link->thread, true, out);
            cm_buf_add_char(out, '}');
        }
    }
}

void cm_render_call_text(const cm_crash *crash, const cm_frame *frame, const cm_inline_chain *chain,
                         uint32_t depth, cm_buf *out) {
    const cm_image *image = cm_frame_image(crash, frame);
    bool has_image = image && image->name.size;
    if (has_image)
        cm_text_add_printable(out, image->name);
    if (chain->depth) {
        cm_buf_add(out, has_image ? "!" : "");
        cm_render_location_text(chain, depth, out);
    } else if (frame->has_address) {
        cm_buf_add(out, has_image ? "+" : "");
        cm_buf_add_hex(out, frame->address);
    } else {
        cm_buf_add(out, has_image ? "!??" : "??");
    }
}

static void add_link(const cm_crash *crash, const cm_chain_link *link, size_t *number,
                     cm_buf *out) {
    const cm_thread *thread = &crash->threads[link->thread];
    add_thread_id(crash, link->thread, false, out);
    if (thread->name.size) {
        cm_buf_add(out, " \"");
        cm_text_add_printable(out, thread->name);
        cm_buf_add_char(out, '"');
    }
    cm_buf_add_char(out, '\n');
    for (size_t i = 0, call = 0; i < thread->frame_count; i++) {
        for (uint32_t depth = 0; depth < CM_MAX(thread->chains[i].depth, 1); depth++, call++) {
            if (call < link->first_call || call >= link->end_call)
                continue;
            cm_buf_printf(out, "    #%-3zu ", (*number)++);
            cm_render_call_text(crash, &thread->frames[i], &thread->chains[i], depth, out);
            cm_buf_add_char(out, '\n');
        }
    }
}

void cm_render_call_chain_text(const cm_result *result, cm_buf *out) {
    const cm_call_chain *chain = &result->call_chain;
    cm_buf_add(out, "Call chain\n");
    for (size_t i = 0, number = 0; i < chain->count; i++) {
        cm_buf_add(out, i ? "  called from thread " : "  thread ");
        add_link(result->crash, &chain->links[i], &number, out);
    }
    if (chain->unknown_caller.size) {
        cm_buf_add(out, "  called from thread ");
        cm_text_add_printable(out, chain->unknown_caller);
        cm_buf_add(out, ", which the report does not hold\n");
    }
}
