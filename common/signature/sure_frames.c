#include "signature/sure_frames.h"

typedef struct {
    cm_signer *signer;
    const cm_project_rules *rules;
    const cm_crash *crash;
    const cm_thread *thread;
    cm_arena *arena;
} signing;

static bool is_system(const signing *job, size_t index) {
    const cm_image *image = cm_frame_image(job->crash, &job->thread->frames[index]);
    return image && cm_signer_is_system(job->signer, job->rules, image);
}

// Only for such an image can symbols or unwind rules be added.
static bool has_id(const signing *job, size_t index) {
    const cm_image *image = cm_frame_image(job->crash, &job->thread->frames[index]);
    return image && image->id.size;
}

static size_t count_sure_frames(const signing *job) {
    size_t count = CM_MIN(job->thread->frame_count, 1);
    for (size_t callee = 0; count < job->thread->frame_count; count++) {
        const cm_frame *frame = &job->thread->frames[count];
        // Out of memcpy, a frame pointer leads to the caller's caller.
        bool may_skip =
            frame->walked & CM_WALKED_MAY_SKIP && is_system(job, callee) && !is_system(job, count);
        // Other rules may have made the walk.
        may_skip |= frame->trust == CM_TRUST_CALL_SITE && !is_system(job, callee);
        if (frame->trust == CM_TRUST_SCAN || frame->trust == CM_TRUST_CFI_SCAN || may_skip)
            break;
        callee = frame->is_tail_call ? callee : count;
    }
    return count;
}

static cm_verdict sign_thread(const signing *job, cm_crash crash, cm_thread thread,
                              size_t frame_count) {
    thread.frame_count = frame_count;
    crash.threads = &thread;
    crash.thread_count = 1;
    crash.crashed = 0;
    return cm_sign(job->signer, job->rules, &crash, job->arena);
}

static void *with_room_for_one(cm_arena *arena, const void *items, size_t count, size_t each) {
    return memcpy(cm_arena_array(arena, count + 1, each), items, count * each);
}

// What late rules may reveal counts as one more frame whose symbols are missing.
static cm_verdict sign_with_unknown_caller(const signing *job, size_t count) {
    cm_crash crash = *job->crash;
    cm_thread thread = *job->thread;
    cm_symbols missing = {.state = CM_SYMBOLS_MISSING};
    crash.images =
        with_room_for_one(job->arena, crash.images, crash.image_count, sizeof *crash.images);
    thread.frames = with_room_for_one(job->arena, thread.frames, count, sizeof *thread.frames);
    thread.chains = with_room_for_one(job->arena, thread.chains, count, sizeof *thread.chains);
    thread.frames[count] = (cm_frame){.image = (int32_t)crash.image_count, .has_address = true};
    crash.images[crash.image_count++] = (cm_image){
        .path = cm_str_of("?"), .name = cm_str_of("?"), .id = cm_str_of("1"), .symbols = &missing};
    return sign_thread(job, crash, thread, count + 1);
}

static bool has_own_frame(const signing *job, size_t count) {
    while (count && is_system(job, count - 1))
        count--;
    return count > 0;
}

static cm_verdict sign_cut_stack(const signing *job, size_t count, size_t blamed) {
    cm_verdict verdict = sign_with_unknown_caller(job, count);
    if (verdict.failed_frame != count)
        return verdict;
    if (verdict.failure && is_system(job, count - 1) && has_own_frame(job, count)) {
        // Most often the system's frame is what started the thread.
        verdict = sign_thread(job, *job->crash, *job->thread, count);
        verdict.provisional = !verdict.failure;
        verdict.failure = verdict.failure ? CM_FAILURE_MISSING_SYMBOLS : CM_FAILURE_NONE;
    }
    verdict.failed_frame = (uint32_t)blamed;
    verdict.lacks_rules = true;
    return verdict;
}

static bool is_whole(const signing *job, size_t count) {
    return !count || count == CM_MAX_FRAMES ||
           job->thread->frames[count - 1].walked & CM_WALKED_OUTERMOST;
}

// The frame whose image's rules would take the walk further, or else `count`.
static size_t find_blamed(const signing *job, size_t count) {
    const cm_frame *frames = job->thread->frames;
    if (is_whole(job, count))
        return count;
    size_t at = count - 1;
    while (at && frames[count - 1].walked & CM_WALKED_LOST_SP &&
           !(frames[at].walked & CM_WALKED_LACKS_RULES))
        at--;
    return frames[at].walked & CM_WALKED_LACKS_RULES && has_id(job, at) ? at : count;
}

// The first frame whose rules might yet show other callers than the calls did, or else `count`.
static size_t find_skipped_library(const signing *job, size_t count) {
    size_t at = 1;
    while (at < count && job->thread->frames[at].trust != CM_TRUST_CALL_SITE)
        at++;
    if (at >= count)
        return count;
    cm_verdict cut = sign_with_unknown_caller(job, at);
    return cut.failure || cut.provisional ? at - 1 : count;
}

static cm_verdict sign_walked(const signing *job, size_t count) {
    const cm_frame *frames = job->thread->frames;
    for (size_t i = 0; i < count; i++) // The walk knows a trampoline even where no mapping does.
        if (frames[i].walked & CM_WALKED_TRAMPOLINE)
            job->thread->chains[i].handler_entry = CM_ENTRY_TRAMPOLINE;
    size_t blamed = find_blamed(job, count), skipped = find_skipped_library(job, count);
    bool is_cut = blamed < count;
    cm_verdict verdict = is_cut ? sign_cut_stack(job, count, blamed)
                                : sign_thread(job, *job->crash, *job->thread, count);
    // The system's frames make a group only where they are known to be the whole stack.
    if (!is_cut && !is_whole(job, count) &&
        (verdict.failure == CM_FAILURE_ONLY_NOISE ||
         (!verdict.failure && !has_own_frame(job, count))))
        return (cm_verdict){.failure = CM_FAILURE_TOO_FEW_FRAMES};
    if (skipped < count && !verdict.failure && !verdict.provisional) {
        verdict.provisional = verdict.lacks_rules = true;
        verdict.failed_frame = (uint32_t)skipped;
    }
    for (uint32_t i = 1; i < count && !verdict.failure && !verdict.provisional; i++) {
        if (frames[i].walked & CM_WALKED_UNCONFIRMED && !is_system(job, i - 1) &&
            has_id(job, i - 1)) {
            verdict.provisional = verdict.lacks_rules = true;
            verdict.failed_frame = i - 1;
        }
    }
    return verdict;
}

cm_verdict cm_sign_sure_frames(cm_signer *signer, const cm_project_rules *rules,
                               const cm_crash *crash, cm_arena *arena, cm_decisions *decisions) {
    if (!crash->thread_count)
        return (cm_verdict){.failure = CM_FAILURE_NO_FRAMES};
    const signing job = {signer, rules, crash, &crash->threads[crash->crashed], arena};
    size_t count = crash->is_walked ? count_sure_frames(&job) : SIZE_MAX;
    cm_verdict verdict =
        crash->is_walked ? sign_walked(&job, count) : cm_sign(signer, rules, crash, arena);
    if (decisions) {
        *decisions = cm_signer_decisions(signer, arena);
        decisions->sure_frames = count;
    }
    return verdict;
}
