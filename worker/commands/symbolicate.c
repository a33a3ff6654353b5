#include <unistd.h>

#include "cli/one_off.h"
#include "cli/source_flags.h"
#include "commands/commands.h"
#include "frame_trace/trace.h"
#include "render/text.h"

static const cm_flag flag_frame_trace = {
    "frame-trace", .help = "show each frame's registers, stack words and parameters"};
static const cm_flag flag_debug_file = {
    "debug-file", "FILE", .help = "an ELF file with DWARF, for a frame trace's variables",
    .repeats = true};

typedef struct {
    cm_one_off *run;
    cm_tracer *tracer; // May be NULL.
    cm_text_style style;
} printing;

static bool print_result(const cm_outcome *outcome, void *context, cm_error *err) {
    (void)err;
    const printing *self = context;
    CM_SCOPED(cm_buf) out = {0};
    if (outcome->typed && !self->run->as_json)
        cm_render_text(outcome->typed, &self->style, &out);
    if (outcome->typed && self->tracer)
        cm_tracer_write(self->tracer, outcome->typed, &self->run->setup.settings, &out);
    cm_one_off_print(self->run, cm_str_or(cm_buf_str(&out), outcome->result));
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
    CM_SCOPED(cm_one_off) run = {.prints_advice = true};
    CM_AUTO(cm_tracer) tracer = NULL;
    cm_error err;
    if (!cm_one_off_init(&run, args, &err) ||
        !tracer_from_flags(args, run.setup.settings.store, &tracer, &err))
        return cm_exit_with(&err);
    run.setup.settings.as_text = !run.as_json;
    run.setup.settings.keeps_details = tracer != NULL;
    printing self = {&run, tracer, cm_text_style_of(STDOUT_FILENO)};
    bool ok = cm_one_off_run(&run, &args->operands, print_result, &self);
    return ok ? CM_EXIT_DONE : CM_EXIT_FAILED;
}

const cm_command cm_command_symbolicate = {
    .name = "symbolicate",
    .operands = "FILE...",
    .starts_light = true,
    .summary =
        "Print the readable stacks and the signature of each report.\n"
        "'-' is stdin. With no --store, it uses this machine's own files and DEBUGINFOD_URLS.",
    .flags = (const cm_flag *const[]){&cm_flag_optional_store, CM_STORE_CACHE_FLAGS,
                                      CM_RESULT_FLAGS, CM_SOURCE_FLAGS, &flag_frame_trace,
                                      &flag_debug_file, &cm_flag_json, NULL},
    .run = symbolicate,
};
