#include "cli/one_off.h"
#include "cli/source_flags.h"
#include "commands/commands.h"
#include "frame_trace/trace.h"

static const cm_flag flag_frame_trace = {
    "frame-trace", .help = "show each frame's registers, stack words and parameters"};
static const cm_flag flag_debug_file = {
    "debug-file", "FILE", .help = "an ELF file with DWARF, for a frame trace's variables",
    .repeats = true};

typedef struct {
    cm_one_off *run;
    cm_tracer *tracer; // May be NULL.
} printing;

static bool print_result(const cm_outcome *outcome, void *context, cm_error *err) {
    (void)err;
    const printing *self = context;
    CM_SCOPED(cm_buf) traced = {0};
    if (self->tracer && outcome->typed)
        cm_tracer_write(self->tracer, outcome->typed, &self->run->setup.settings, &traced);
    cm_one_off_print(self->run, cm_str_or(cm_buf_str(&traced), outcome->result));
    return true;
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
    CM_SCOPED(cm_one_off) run = {0};
    CM_AUTO(cm_tracer) tracer = NULL;
    cm_error err;
    if (!cm_one_off_init(&run, args, &err) ||
        !tracer_from_flags(args, run.setup.settings.store, &tracer, &err))
        return cm_exit_with(&err);
    run.setup.settings.as_text = !run.as_json;
    run.setup.settings.keeps_details = tracer != NULL;
    bool ok = cm_one_off_run(&run, &args->operands, print_result, &(printing){&run, tracer});
    return ok ? CM_EXIT_DONE : CM_EXIT_FAILED;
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
