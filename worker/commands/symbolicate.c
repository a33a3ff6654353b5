#include "base/clock.h"
#include "cli/inputs.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "frame_trace/trace.h"
#include "symbols/downloads.h"

static const cm_flag flag_frame_trace = {
    "frame-trace", .help = "show each frame's registers, stack words and parameters"};
static const cm_flag flag_debug_file = {
    "debug-file", "FILE", .help = "an ELF file with DWARF, for a frame trace's variables",
    .repeats = true};

typedef struct {
    cm_pipeline *pipeline;
    cm_downloads *downloads;
    cm_tracer *tracer; // May be NULL.
    bool as_json, crashed_thread_only, printed_any, refused_any;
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
    CM_SCOPED(cm_buf) traced = {0};
    if (run->tracer) {
        cm_buf_add_str(&traced, outcome->result);
        cm_tracer_add(run->tracer, outcome->crash, run->crashed_thread_only, run->as_json, &traced);
    }
    cm_print(run->tracer ? cm_buf_str(&traced) : outcome->result);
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

static bool tracer_from_flags(const cm_arguments *args, cm_store *store, cm_tracer **tracer,
                              cm_error *err) {
    if (!cm_flag_is_set(args, &flag_frame_trace))
        return !cm_flag_is_set(args, &flag_debug_file) ||
               cm_fail(err, CM_USAGE, "--debug-file needs --frame-trace");
    cm_texts paths = cm_flag_texts(args, &flag_debug_file);
    *tracer = cm_tracer_create(store, paths.items, paths.count, err);
    free((void *)paths.items);
    return *tracer != NULL;
}

static int symbolicate(const cm_arguments *args) {
    CM_SCOPED(cm_setup) setup = {0};
    cm_error err;
    CM_AUTO(cm_downloads) downloads = NULL;
    CM_AUTO(cm_tracer) tracer = NULL;
    if (!cm_setup_init(&setup, args, &err) ||
        !tracer_from_flags(args, setup.settings.store, &tracer, &err) ||
        !cm_downloads_from_flags(args, cm_process_stop(), &downloads, &err))
        return cm_exit_with(&err);
    bool as_json = cm_flag_is_set(args, &cm_flag_json);
    setup.settings.as_text = !as_json;
    setup.settings.without_memory_caches = true; // Filling them costs more than a short run gains.
    CM_AUTO(cm_engine) engine = cm_engine_create(&setup.settings);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    session run = {.pipeline = pipeline,
                   .downloads = downloads,
                   .tracer = tracer,
                   .as_json = as_json,
                   .crashed_thread_only = setup.settings.crashed_thread_only};
    return cm_read_inputs(&args->operands, as_json, run_batch, &run) ? CM_EXIT_DONE
                                                                     : CM_EXIT_FAILED;
}

const cm_command cm_command_symbolicate = {
    .name = "symbolicate",
    .operands = "FILE...",
    .summary = "Print the readable stacks and the signature of each report.\n"
               "'-' is stdin. It needs no Kafka and no Redis.",
    .flags = (const cm_flag *const[]){CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS, &flag_frame_trace,
                                      &flag_debug_file, &cm_flag_json, NULL},
    .run = symbolicate,
};
