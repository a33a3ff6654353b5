#include "reprocess/missing.h"

#include "signature/signature.h"

typedef struct {
    cm_pipeline *pipeline;
    const cm_rules *rules;
    cm_signer *signer;
    cm_image_counts *counts;
} missing_counts;

static void count_images(size_t index, const cm_outcome *outcome, void *context) {
    (void)index;
    missing_counts *run = context;
    const cm_crash *crash = outcome->crash;
    const cm_verdict *verdict = outcome->verdict;
    bool lacks_symbols = verdict && (verdict->failure == CM_FAILURE_MISSING_SYMBOLS ||
                                     verdict->failure == CM_FAILURE_BAD_SYMBOLS ||
                                     verdict->failure == CM_FAILURE_SOURCE_UNAVAILABLE);
    if (!lacks_symbols && !(verdict && verdict->provisional))
        return;
    const cm_project_rules *rules = cm_rules_for_project(run->rules, crash->origin.project);
    const cm_thread *thread = &crash->threads[crash->crashed];
    const cm_image *blamed = cm_frame_image(crash, &thread->frames[verdict->failed_frame]);
    // The system's images hold a crash up only where it has nothing else.
    bool system_counts = blamed && cm_signer_is_system(run->signer, rules, blamed);
    cm_image_counts_next_crash(run->counts);
    if (verdict->lacks_rules) { // What lies below it is only guessed.
        cm_image_counts_add(run->counts, blamed);
        return;
    }
    for (size_t i = verdict->failed_frame; i < thread->frame_count; i++) {
        const cm_image *image = cm_frame_image(crash, &thread->frames[i]);
        if (image && image->symbols->state != CM_SYMBOLS_FOUND &&
            (system_counts || !cm_signer_is_system(run->signer, rules, image)))
            cm_image_counts_add(run->counts, image);
    }
}

static bool count_batch(const cm_kept_report *reports, size_t count, void *context, cm_error *err) {
    (void)err;
    cm_str values[CM_BATCH_MESSAGES];
    for (size_t i = 0; i < count; i++)
        values[i] = reports[i].message.value;
    cm_pipeline_run(((missing_counts *)context)->pipeline, values, count, count_images, context);
    return true;
}

bool cm_count_missing_images(cm_queue *queue, const cm_settings *settings, cm_image_counts *counts,
                             cm_error *err) {
    cm_backlog *backlog = queue->open_backlog(queue, &(cm_backlog_config){0}, NULL, err);
    if (!backlog)
        return false;
    cm_settings own = *settings;
    own.crashed_thread_only = true;
    CM_AUTO(cm_engine) engine = cm_engine_create(&own);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    CM_AUTO(cm_signer) signer = cm_signer_create();
    missing_counts run = {pipeline, settings->rules, signer, counts};
    bool ok = backlog->read_pending(backlog, count_batch, &run, err);
    backlog->close(backlog);
    return ok;
}
