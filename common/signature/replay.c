#include "signature/replay.h"

#include <pthread.h>

bool cm_replay_agrees(cm_signer *signer, const cm_rules *rules, const cm_crash *crash,
                      const cm_verdict *published, cm_arena *arena) {
    const cm_project_rules *own = cm_rules_for_project(rules, crash->origin.project);
    cm_verdict verdict = cm_sign_sure_frames(signer, own, crash, arena, NULL);
    return verdict.failure == published->failure &&
           strcmp(verdict.signature_id, published->signature_id) == 0;
}

static cm_rules *built_in; // They last as long as the process.

static void create_built_in(void) { built_in = cm_rules_create(NULL, 0, &(cm_error){0}); }

static const cm_project_rules *built_in_rules(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_built_in);
    return cm_rules_for_project(built_in, (cm_str){0});
}

cm_decisions cm_replay_decisions(cm_crash crash, size_t thread, cm_arena *arena) {
    CM_AUTO(cm_signer) signer = cm_signer_create();
    crash.foreign_frames *= thread == crash.crashed;
    crash.crashed = thread;
    cm_sign(signer, built_in_rules(), &crash, arena);
    return cm_signer_decisions(signer, arena);
}

const cm_image *cm_replay_blame(cm_crash crash, cm_failure failure, cm_arena *arena) {
    if (!cm_failure_has_frame(failure) || !crash.thread_count ||
        !crash.threads[crash.crashed].frame_count)
        return NULL;
    const cm_thread *thread = &crash.threads[crash.crashed];
    // A walk starts from a thread's registers, and is cut short where an image lacks unwind rules.
    crash.is_walked = thread->frames->trust == CM_TRUST_CONTEXT;
    bool keeps_frame_pointers =
        cm_arch_parse(crash.arch) == CM_ARCH_ARM64 || cm_str_starts(crash.os, "macOS");
    for (cm_frame *frame = thread->frames; frame < thread->frames + thread->frame_count; frame++) {
        frame->walked = frame->image != CM_NO_IMAGE ? CM_WALKED_LACKS_RULES : 0;
        if (frame->trust == CM_TRUST_FP && !keeps_frame_pointers)
            frame->walked |= CM_WALKED_MAY_SKIP;
    }
    CM_AUTO(cm_signer) signer = cm_signer_create();
    cm_verdict verdict = cm_sign_sure_frames(signer, built_in_rules(), &crash, arena, NULL);
    if (verdict.failure == failure)
        return cm_frame_image(&crash, &thread->frames[verdict.failed_frame]);
    // Other rules made the result. The frame is one that has no function for the stated reason.
    for (size_t i = 0; i < thread->frame_count; i++)
        if (!thread->chains[i].depth && cm_failure_of_frame(&crash, &thread->frames[i]) == failure)
            return cm_frame_image(&crash, &thread->frames[i]);
    return NULL;
}
