#include "signature/unresolved.h"

#include "base/buf.h"

// A program's own fatal helper has no name to know it by, so its callers tell the bugs apart.
enum { FRAMES_OF_ABORT = 16 };

static void add_place(const cm_crash *crash, const cm_frame *frame, cm_buf *out) {
    const cm_image *image = cm_frame_image(crash, frame);
    cm_buf_add_lower(out, image->id.size ? image->id : image->name);
    cm_buf_add_sized(out, image->id.size ? (cm_str){0} : crash->origin.release);
    cm_buf_add_varint(out, frame->address);
}

void cm_verdict_set_unresolved_id(cm_verdict *verdict, const cm_crash *crash) {
    CM_SCOPED(cm_buf) place = {0};
    const cm_thread *thread =
        crash->thread_count ? &crash->threads[crash->crashed] : &(cm_thread){0};
    size_t wanted = cm_crash_aborted(crash) ? FRAMES_OF_ABORT : 1;
    for (size_t i = 0; i < thread->frame_count && wanted; i++) {
        const cm_image *image = cm_frame_image(crash, &thread->frames[i]);
        if (image && image->owner == CM_OWNER_APP) {
            add_place(crash, &thread->frames[i], &place);
            wanted--;
        }
    }
    cm_hash hash = cm_hash_str(cm_buf_str(&place));
    cm_hex_encode((const uint8_t *)&hash.low, CM_SIGNATURE_ID_DIGITS / 2, verdict->unresolved_id);
}
