#include "signature/unresolved.h"

#include <endian.h>

#include "base/buf.h"
#include "signature/facts.h"

enum {
    // A program's own fatal helper has no name to know it by, so its callers tell the bugs apart.
    FRAMES_OF_ABORT = 16,
    FRAMES_OF_PANIC = 48, // Rust links its panic hook, some 25 frames, into the program.
    PAGE_BYTES = 4096,
    // Where the stack ran out is chance. These frames lie in the cycle itself.
    CYCLE_START = 32,
    CYCLE_END = 64,
};

static bool is_own(const cm_crash *crash, const cm_frame *frame) {
    const cm_image *image = cm_frame_image(crash, frame);
    return image ? image->owner == CM_OWNER_APP : frame->reported || !crash->image_count;
}

static void add_place(const cm_crash *crash, const cm_frame *frame, cm_buf *out) {
    const cm_image *image = cm_frame_image(crash, frame);
    cm_str id = image ? image->id : (cm_str){0};
    while (id.size)
        cm_buf_add_lower(out, cm_str_cut(&id, "-"));
    if (!image || !image->id.size) {
        cm_buf_add_sized(out, image ? image->name : (cm_str){0});
        cm_buf_add_sized(out, crash->origin.release);
    }
    if (image && frame->has_address) { // An address in no image differs from run to run.
        cm_buf_add_varint(out, frame->address);
    } else if (frame->reported) {
        cm_buf_add_sized(out, frame->reported->function);
        cm_buf_add_varint(out, frame->reported->line);
    } else if (!crash->image_count) { // Images are loaded at whole pages.
        cm_buf_add_varint(out, frame->address % PAGE_BYTES);
    }
}

// A crash handler on the stack would give all crashes one place. The system calls `main` and a
// thread's function too, but under those lies nothing of the program's except a last `_start`.
static size_t skip_handler(const cm_crash *crash, const cm_thread *thread) {
    size_t start = 0;
    for (size_t i = 1; i + 1 < thread->frame_count; i++) {
        const cm_frame *frame = &thread->frames[i];
        if (start && is_own(crash, frame))
            return start;
        bool is_trampoline =
            frame->walked & CM_WALKED_TRAMPOLINE ||
            (frame->reported && cm_handler_entry_by_name(frame->reported->function));
        if (is_trampoline || (is_own(crash, frame - 1) &&
                              cm_frame_trampoline_odds(crash, frame) == CM_TRAMPOLINE_LIKELY))
            start = i + 1;
    }
    return 0;
}

static size_t lowest_in_cycle(const cm_thread *thread) {
    size_t lowest = CYCLE_START;
    for (size_t i = lowest; i < CYCLE_END; i++)
        lowest = thread->frames[i].address < thread->frames[lowest].address ? i : lowest;
    return lowest;
}

static void add_places(const cm_crash *crash, const cm_thread *thread, cm_buf *out) {
    if (thread->frame_count >= CYCLE_END && cm_crash_overflowed_stack(crash)) {
        add_place(crash, &thread->frames[lowest_in_cycle(thread)], out);
        return;
    }
    size_t start = skip_handler(crash, thread);
    size_t wanted = cm_crash_aborted(crash) ? FRAMES_OF_ABORT : 1;
    if (cm_str_is(crash->reason, "panic"))
        wanted = FRAMES_OF_PANIC;
    for (size_t i = start; i < thread->frame_count && wanted; i++) {
        if (is_own(crash, &thread->frames[i])) {
            add_place(crash, &thread->frames[i], out);
            wanted--;
        }
    }
    if (!out->size && start < thread->frame_count) // Such as a driver's own thread.
        add_place(crash, &thread->frames[start], out);
}

void cm_verdict_set_unresolved_id(cm_verdict *verdict, const cm_crash *crash) {
    CM_SCOPED(cm_buf) place = {0};
    if (crash->thread_count)
        add_places(crash, &crash->threads[crash->crashed], &place);
    if (!place.size) {
        cm_buf_add_sized(&place, crash->origin.release);
        cm_buf_add_str(&place, crash->reason);
        for (size_t i = 0; i < crash->fingerprint_count; i++)
            if (!cm_str_is(crash->fingerprint[i], CM_DEFAULT_FINGERPRINT))
                cm_buf_add_sized(&place, crash->fingerprint[i]);
        size_t last_line = cm_str_find_last(crash->message, "\n");
        if (cm_str_is(crash->reason, "panic")) // With no backtrace, Rust's ends with its place.
            cm_buf_add_str(&place, cm_str_skip(crash->message, last_line));
    }
    if (crash->kind != CM_KIND_CRASH)
        cm_buf_add(&place, cm_kind_name(crash->kind));
    uint64_t hash = htobe64(cm_hash_str(cm_buf_str(&place)).low);
    cm_hex_encode((const uint8_t *)&hash, sizeof hash, verdict->unresolved_id);
}
