// Frames as JSON. This is the bulk of a result, and what the thread cache holds.
#include "base/text.h"
#include "render/result.h"

void cm_render_location_json(const cm_chain *chain, uint32_t depth, cm_buf *out) {
    const cm_location *location = &chain->locations[depth];
    cm_buf_add(out, "\"function\":");
    cm_text_add_json(out, location->function);
    if (location->file.size) {
        cm_buf_add(out, ",\"file\":");
        cm_text_add_json(out, location->file);
    }
    if (location->line) {
        cm_buf_add(out, ",\"line\":");
        cm_buf_add_decimal(out, location->line);
    }
    if (depth + 1 < chain->depth)
        cm_buf_add(out, ",\"inline\":true");
    else if (chain->ambiguous)
        cm_buf_add(out, ",\"ambiguous\":true");
}

static void add_place(const cm_image *image, const cm_frame *frame, cm_buf *out) {
    if (image) {
        cm_buf_add(out, "\"image\":");
        cm_text_add_json(out, image->name);
        cm_buf_add_char(out, ',');
    }
    if (frame->has_address) {
        cm_buf_add(out, image ? "\"offset\":\"" : "\"address\":\"");
        cm_buf_add_hex(out, frame->address);
        cm_buf_add(out, "\",");
    }
}

void cm_render_frames_json(const cm_crash *crash, const cm_thread *thread, cm_buf *out) {
    for (size_t i = 0; i < thread->frame_count; i++) {
        const cm_frame *frame = &thread->frames[i];
        const cm_image *image = cm_frame_image(crash, frame);
        const cm_chain *chain = &thread->chains[i];
        if (i)
            cm_buf_add_char(out, ',');
        size_t place_at = out->size;
        cm_buf_add_char(out, '{');
        add_place(image, frame, out);
        size_t place_size = out->size - place_at;
        cm_str trust = cm_str_of(cm_trust_name(frame->trust));
        for (uint32_t depth = 0; depth < CM_MAX(chain->depth, 1); depth++) {
            if (depth) {
                cm_buf_add_char(out, ',');
                cm_buf_room(out, place_size); // So that the source does not move.
                cm_buf_add_bytes(out, out->data + place_at, place_size);
            }
            if (chain->depth) {
                cm_buf_add(out, "\"status\":\"resolved\",");
                cm_render_location_json(chain, depth, out);
            } else {
                bool has_mapping = image && image->symbols->state == CM_SYMBOLS_FOUND;
                cm_buf_add(out,
                           has_mapping ? "\"status\":\"module_only\"" : "\"status\":\"unknown\"");
            }
            cm_buf_add(out, ",\"trust\":\"");
            cm_buf_add_str(out, trust);
            cm_buf_add(out, "\"}");
        }
    }
}

void cm_render_lookup_json(uint64_t offset, const cm_chain *chain, cm_buf *out) {
    cm_buf_add(out, "{\"offset\":\"");
    cm_buf_add_hex(out, offset);
    cm_buf_add(out, "\",\"frames\":[");
    for (uint32_t depth = 0; depth < chain->depth; depth++) {
        cm_buf_add(out, depth ? ",{" : "{");
        cm_render_location_json(chain, depth, out);
        cm_buf_add_char(out, '}');
    }
    cm_buf_add(out, "]}");
}
