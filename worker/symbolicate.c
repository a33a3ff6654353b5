#include "base/clock.h"
#include "cli/inputs.h"
#include "cli/settings.h"
#include "commands.h"
#include "symbols/downloads.h"

typedef struct {
    cm_pipeline *pipeline;
    cm_downloads *downloads;
    bool as_json, printed_any, refused_any;
    const cm_input_batch *batch;
} session;

static void print_outcome(size_t index, const cm_outcome *outcome, void *context) {
    session *run = context;
    if (outcome->refusal) {
        cm_print_refusal(run->batch->source, run->batch->lines[index], outcome->refusal,
                         run->as_json);
        run->refused_any = true;
        return;
    }
    cm_print(cm_str_of(!run->as_json && run->printed_any ? "\n" : ""));
    cm_print(outcome->result);
    cm_print(cm_str_of(run->as_json ? "\n" : ""));
    run->printed_any = true;
}

static bool run_batch(const cm_input_batch *batch, void *context) {
    session *run = context;
    run->batch = batch;
    cm_run_after_downloads(run->downloads, cm_clock_wall_us(), run->pipeline, batch->reports,
                           batch->count, print_outcome, run);
    return !run->refused_any;
}

static int symbolicate(const cm_arguments *args) {
    CM_SCOPED(cm_setup) setup = {0};
    cm_error err;
    CM_AUTO(cm_downloads) downloads = NULL;
    if (!cm_setup_init(&setup, args, &err) || !cm_downloads_from_flags(args, &downloads, &err))
        return cm_exit_with(&err);
    bool as_json = cm_flag_is_set(args, &cm_flag_json);
    setup.settings.as_text = !as_json;
    setup.settings.without_memory_caches = true; // Filling them costs more than a short run gains.
    CM_AUTO(cm_engine) engine = cm_engine_create(&setup.settings);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    session run = {.pipeline = pipeline, .downloads = downloads, .as_json = as_json};
    return cm_read_inputs(&args->operands, as_json, run_batch, &run) ? CM_EXIT_DONE
                                                                     : CM_EXIT_FAILED;
}

const cm_command cm_command_symbolicate = {
    .name = "symbolicate",
    .operands = "FILE...",
    .summary = "Print the readable stacks and the signature of each report.\n"
               "'-' is stdin. It needs no Kafka and no Redis.",
    .flags = (const cm_flag *const[]){CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS, &cm_flag_json, NULL},
    .run = symbolicate,
};
