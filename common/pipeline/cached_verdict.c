#include "pipeline/cached_verdict.h"

void cm_cached_verdict_write(const cm_verdict *verdict, cm_buf *out) {
    cm_buf_add_varint(out, (uint64_t)verdict->failure << 2 | (uint64_t)verdict->lacks_rules << 1 |
                               verdict->provisional);
    cm_buf_add_varint(out, verdict->failed_frame);
    cm_buf_add_bytes(out, verdict->signature_id, CM_SIGNATURE_ID_DIGITS);
    cm_buf_add_bytes(out, verdict->family_id, CM_SIGNATURE_ID_DIGITS);
    cm_buf_add_varint(out, verdict->name_count);
    for (size_t i = 0; i < verdict->name_count; i++)
        cm_buf_add_sized(out, verdict->names[i]);
    cm_buf_add_sized(out, verdict->culprit.location.function);
    cm_buf_add_sized(out, verdict->culprit.location.file);
    cm_buf_add_varint(out, verdict->culprit.location.line);
    cm_buf_add_varint(out, verdict->culprit.frame);
}

static bool read_culprit(cm_cursor *in, const cm_crash *crash, cm_culprit *culprit) {
    culprit->location.function = cm_cursor_sized(in);
    culprit->location.file = cm_cursor_sized(in);
    culprit->location.line = (uint32_t)cm_cursor_varint(in);
    culprit->frame = (uint32_t)cm_cursor_varint(in);
    if (in->failed || culprit->frame >= crash->threads[crash->crashed].frame_count)
        return false;
    cm_culprit_set_image(culprit, crash);
    return true;
}

bool cm_cached_verdict_read(cm_cursor *in, const cm_crash *crash, cm_arena *arena,
                            cm_verdict *verdict) {
    const cm_thread *thread = &crash->threads[crash->crashed];
    uint64_t flags = cm_cursor_varint(in), failed_frame = cm_cursor_varint(in);
    cm_str ids = cm_cursor_take(in, (uint64_t)2 * CM_SIGNATURE_ID_DIGITS);
    uint64_t count = cm_cursor_varint(in);
    if (in->failed || flags >> 2 >= CM_FAILURE_COUNT || failed_frame >= thread->frame_count ||
        (flags & 2 && thread->frames[failed_frame].image == CM_NO_IMAGE) ||
        count > CM_MAX_SIGNATURE_DEPTH)
        return false;
    cm_str *names = CM_ARENA_NEW(arena, cm_str, count);
    for (uint64_t i = 0; i < count; i++)
        names[i] = cm_cursor_sized(in);
    *verdict = (cm_verdict){.failure = (cm_failure)(flags >> 2),
                            .lacks_rules = flags & 2,
                            .provisional = flags & 1,
                            .failed_frame = (uint32_t)failed_frame,
                            .names = names,
                            .name_count = count};
    memcpy(verdict->signature_id, ids.data, CM_SIGNATURE_ID_DIGITS);
    memcpy(verdict->family_id, ids.data + CM_SIGNATURE_ID_DIGITS, CM_SIGNATURE_ID_DIGITS);
    return read_culprit(in, crash, &verdict->culprit);
}
