#include "cli/one_off.h"

#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "result/reader.h"
#include "signature/replay.h"

typedef struct {
    cm_one_off *owner;
    cm_pipeline *pipeline;
    cm_one_off_take take;
    void *context;
    const cm_input_batch *batch;
    size_t first; // The index in the batch of the reports that are being run.
    size_t input_count;
    bool has_refused;
} running;

bool cm_one_off_init(cm_one_off *self, const cm_arguments *args, cm_error *err) {
    if (!cm_setup_init(&self->setup, args, err))
        return false;
    self->as_json = cm_flag_is_set(args, &cm_flag_json);
    if (cm_flag_is_set(args, &cm_flag_store))
        return cm_downloads_from_flags(args, NULL, &self->downloads, err);
    return cm_local_files_init(&self->local, args, &self->setup.settings, err);
}

void cm_one_off_deinit(cm_one_off *self) {
    cm_engine_destroy(self->engine);
    cm_downloads_destroy(self->downloads);
    cm_setup_deinit(&self->setup);
    cm_local_files_deinit(&self->local);
}

static void pass_on(size_t index, const cm_outcome *outcome, void *context) {
    running *run = context;
    cm_one_off *owner = run->owner;
    cm_error err;
    if (outcome->verdict) // A result that was read has been through no search.
        cm_local_files_advise(&owner->local, outcome->crash,
                              owner->prints_advice && !owner->as_json);
    if (!outcome->refusal && run->take(outcome, run->context, &err))
        return;
    cm_print_refusal(run->batch->source, run->batch->lines[run->first + index],
                     outcome->refusal ? outcome->refusal : &err, run->owner->as_json);
    run->has_refused = true;
}

// Returns false if the input is no result.
static bool run_result(running *run, cm_str input) {
    const cm_rules *rules = run->owner->setup.rules;
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    cm_result result;
    if (!cm_result_read_checked(json, input, &arena, &result, &(cm_error){0}))
        return false;
    CM_AUTO(cm_signer) signer = cm_signer_create();
    const cm_crash *crash = result.crash;
    if (!cm_replay_agrees(signer, rules, crash, &result.verdict, &arena))
        cm_log(CM_LOG_WARNING, "%s: these rules do not give the result's signature: %s",
               run->batch->source,
               cm_str_equal(result.rules, cm_rules_name(rules)) ? "it " CM_WHY_NO_REPLAY
                                                                : "other rules made it");
    result.rules = cm_rules_name(rules);
    result.verdict = cm_sign_sure_frames(signer, cm_rules_for_project(rules, crash->origin.project),
                                         crash, &arena, &result.decisions);
    pass_on(0, &(cm_outcome){.crash = crash, .typed = &result}, run);
    return true;
}

// Setting the caches up takes longer than a few reports do.
static void start_pipeline(running *run, const cm_input_batch *first) {
    cm_one_off *self = run->owner;
    cm_settings *settings = &self->setup.settings;
    if (!self->engine) {
        settings->without_memory_caches = settings->keeps_details || first->count < CM_INPUT_BATCH;
        self->engine = cm_engine_create(settings);
    }
    run->pipeline = cm_pipeline_create(self->engine);
}

static bool run_batch(const cm_input_batch *batch, void *context) {
    static const cm_error several = {.code = CM_UNSUPPORTED,
                                     .text = "expected one report in each file, not several"};
    running *run = context;
    cm_one_off *self = run->owner;
    if (!run->pipeline)
        start_pipeline(run, batch);
    run->batch = batch;
    run->input_count += batch->count;
    if (self->takes_one_each && run->input_count > 1) {
        if (!run->has_refused)
            cm_print_refusal(batch->source, 0, &several, self->as_json);
        run->has_refused = true;
        return false;
    }
    if (self->local.symbols)
        cm_local_symbols_set_report(self->local.symbols, batch->source);
    size_t step = self->takes_results ? 1 : batch->count;
    for (run->first = 0; run->first < batch->count; run->first += step)
        if (!self->takes_results || !run_result(run, batch->reports[run->first]))
            cm_run_after_downloads(self->downloads, cm_clock_wall_us(), run->pipeline,
                                   &batch->reports[run->first], step, pass_on, run);
    return !run->has_refused;
}

bool cm_one_off_run(cm_one_off *self, const cm_texts *paths, cm_one_off_take take, void *context) {
    running run = {self, .take = take, .context = context};
    bool ok = cm_read_inputs(paths, self->as_json, run_batch, &run);
    cm_pipeline_destroy(run.pipeline);
    return ok;
}

void cm_one_off_print(cm_one_off *self, cm_str answer) {
    cm_print(cm_str_of(!self->as_json && self->has_printed ? "\n" : ""));
    cm_print(answer);
    cm_print(cm_str_of(self->as_json ? "\n" : ""));
    self->has_printed = true;
}
