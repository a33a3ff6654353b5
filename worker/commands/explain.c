#include "base/clock.h"
#include "cli/inputs.h"
#include "cli/one_off.h"
#include "commands/commands.h"
#include "render/decisions.h"
#include "signature/sure_frames.h"
#include "symbols/downloads.h"

typedef struct {
    cm_pipeline *pipeline;
    cm_downloads *downloads;
    const cm_rules *rules;
    cm_signer *signer;
    const cm_input_batch *batch;
    bool as_json, printed_any, refused_any;
} session;

// A signer knows only its last thread, and the pipeline's has moved on, so ours signs it again.
static void print_decisions(session *run, const cm_crash *crash) {
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_buf) out = {0};
    const cm_project_rules *rules = cm_rules_for_project(run->rules, crash->origin.project);
    bool was_walked = crash->dump && crash->thread_count;
    cm_result result = {.crash = crash,
                        .rules = cm_rules_name(run->rules),
                        .verdict = cm_sign_sure_frames(run->signer, rules, crash, &arena)};
    cm_decisions decisions = {
        .sure_frames = was_walked ? cm_count_sure_frames(run->signer, rules, crash) : SIZE_MAX};
    decisions.calls = cm_signer_decisions(run->signer, &decisions.count);
    cm_buf_add(&out, !run->as_json && run->printed_any ? "\n" : "");
    cm_render_decisions(&result, decisions, run->as_json, &out);
    cm_print(cm_buf_str(&out));
    run->printed_any = true;
}

static void take_outcome(size_t index, const cm_outcome *outcome, void *context) {
    static const cm_error no_crash = {.code = CM_NO_CRASH, .text = "a profile has no signature"};
    session *run = context;
    const cm_error *refusal = outcome->refusal          ? outcome->refusal
                              : outcome->crash->profile ? &no_crash
                                                        : NULL;
    if (refusal)
        cm_print_refusal(run->batch->source, run->batch->lines[index], refusal, run->as_json);
    else if (!outcome->is_waiting)
        print_decisions(run, outcome->crash);
    run->refused_any |= refusal != NULL;
}

static bool run_batch(const cm_input_batch *batch, void *context) {
    session *run = context;
    run->batch = batch;
    cm_run_after_downloads(run->downloads, cm_clock_wall_us(), run->pipeline, batch->reports,
                           batch->count, take_outcome, run);
    return !run->refused_any;
}

static int explain(const cm_arguments *args) {
    CM_SCOPED(cm_setup) setup = {0};
    cm_error err;
    CM_AUTO(cm_downloads) downloads = NULL;
    if (!cm_setup_init_one_off(&setup, args, &err) ||
        !cm_downloads_from_flags(args, cm_process_stop(), &downloads, &err))
        return cm_exit_with(&err);
    setup.settings.crashed_thread_only = true;
    CM_AUTO(cm_engine) engine = cm_engine_create(&setup.settings);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    CM_AUTO(cm_signer) signer = cm_signer_create();
    session run = {.pipeline = pipeline,
                   .downloads = downloads,
                   .rules = setup.rules,
                   .signer = signer,
                   .as_json = cm_flag_is_set(args, &cm_flag_json)};
    return cm_read_inputs(&args->operands, run.as_json, run_batch, &run) ? CM_EXIT_DONE
                                                                         : CM_EXIT_FAILED;
}

const cm_command cm_command_explain = {
    .name = "explain",
    .operands = "REPORT...",
    .summary = "Show which rule kept or dropped each frame of a signature.\n"
               "'-' is stdin. A report that holds its own names needs no --store.",
    .flags = (const cm_flag *const[]){CM_ONE_OFF_FLAGS, CM_SOURCE_FLAGS, NULL},
    .run = explain,
};
