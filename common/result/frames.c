// Frames as JSON. This is the bulk of a result, and what the thread cache holds.
#include "base/put.h"
#include "base/text.h"
#include "mask/text.h"
#include "result/writer.h"

enum { ROOM_BESIDE_TEXTS = 320 };
// Blame asks about a function's parameters only this near its start.
enum { FIRST_LINES = 2 };

// `room` is what the whole object needs. Escapes may use it up, so it is made again.
CM_INLINE char *put_text(cm_buf *out, char *at, cm_str text, size_t room) {
    char *end = cm_put_plain_json(at, text);
    if (end)
        return end;
    cm_buf_end_at(out, at);
    cm_text_add_json(out, text);
    return cm_buf_room(out, room);
}

static char *put_masked(cm_buf *out, char *at, cm_str text, size_t room) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_buf_end_at(out, at);
    cm_text_add_json(out, cm_mask_text(text, &arena));
    return cm_buf_room(out, room);
}

static size_t room_for(const cm_inline_chain *chain, uint32_t depth) {
    const cm_location *location = chain->depth ? &chain->locations[depth] : NULL;
    return ROOM_BESIDE_TEXTS + (location ? location->function.size + location->file.size : 0);
}

CM_INLINE char *put_location(cm_buf *out, char *at, const cm_inline_chain *chain, uint32_t depth,
                             bool is_crashed, size_t room) {
    const cm_location location = chain->locations[depth];
    at = put_text(out, cm_put(at, "\"function\":"), location.function, room);
    if (location.file.size) {
        at = cm_put(at, ",\"file\":");
        at = chain->is_reported ? put_masked(out, at, location.file, room)
                                : put_text(out, at, location.file, room);
    }
    if (location.line)
        at = cm_put_decimal(cm_put(at, ",\"line\":"), location.line);
    if (location.function_line && is_crashed)
        at = cm_put_decimal(cm_put(at, ",\"function_line\":"), location.function_line);
    if (location.has_no_parameters && is_crashed &&
        location.line <= location.function_line + FIRST_LINES)
        at = cm_put(at, ",\"no_parameters\":true");
    if (depth + 1 < chain->depth)
        return cm_put(at, ",\"inline\":true");
    return chain->ambiguous ? cm_put(at, ",\"ambiguous\":true") : at;
}

void cm_result_write_location(const cm_inline_chain *chain, uint32_t depth, cm_buf *out) {
    size_t room = room_for(chain, depth);
    cm_buf_end_at(out, put_location(out, cm_buf_room(out, room), chain, depth, true, room));
}

CM_INLINE char *put_place(cm_buf *out, char *at, const cm_image *image, const cm_frame *frame,
                          size_t room) {
    if (image)
        at = cm_put(put_text(out, cm_put(at, "\"image\":"), image->name, room), ",");
    if (!frame->has_address)
        return at;
    at = image ? cm_put(at, "\"offset\":\"") : cm_put(at, "\"address\":\"");
    return cm_put(cm_put_hex(at, frame->address), "\",");
}

CM_INLINE char *put_trust(char *at, cm_trust trust) {
    at = cm_put(at, ",\"trust\":\"");
    return trust == CM_TRUST_PREWALKED ? cm_put(at, "prewalked\"")
                                       : cm_put(cm_put(at, cm_trust_name(trust)), "\"");
}

// `before` and `after` are literals of a few bytes.
CM_INLINE void add_call(const cm_crash *crash, const cm_frame *frame, const cm_inline_chain *chain,
                        uint32_t depth, bool is_crashed, const char *before, const char *after,
                        cm_buf *out) {
    const cm_image *image = cm_frame_image(crash, frame);
    size_t room = room_for(chain, depth) + (image ? image->name.size : 0);
    char *at = put_place(out, cm_put(cm_buf_room(out, room), before), image, frame, room);
    if (chain->depth)
        at = put_location(out, cm_put(at, "\"status\":\"resolved\","), chain, depth, is_crashed,
                          room);
    else if (image && image->symbols->state == CM_SYMBOLS_FOUND)
        at = cm_put(at, "\"status\":\"module_only\"");
    else
        at = cm_put(at, "\"status\":\"unknown\"");
    if (frame->is_tail_call)
        at = cm_put(at, ",\"tail_call\":true");
    cm_buf_end_at(out, cm_put(put_trust(at, frame->trust), after));
}

void cm_result_write_call(const cm_crash *crash, const cm_call_cursor *at, cm_buf *out) {
    add_call(crash, at->frame, at->chain, at->depth, false, "", "", out);
}

void cm_result_write_frames(const cm_crash *crash, const cm_thread *thread, cm_buf *out) {
    bool is_crashed = thread == &crash->threads[crash->crashed];
    for (size_t i = 0; i < thread->frame_count; i++)
        for (uint32_t depth = 0; depth < CM_MAX(thread->chains[i].depth, 1); depth++)
            add_call(crash, &thread->frames[i], &thread->chains[i], depth, is_crashed, "{", "},",
                     out);
    out->size -= thread->frame_count > 0; // No comma follows the last.
}
