#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/inputs.h"
#include "cli/one_off.h"
#include "cli/source_flags.h"
#include "commands/commands.h"
#include "profile/flame/stacks.h"

static const cm_flag flag_folded = {"folded", .help = "print folded stacks: outer;inner count"};
static const cm_flag flag_pprof = {"pprof", .help = "print a gzipped pprof profile"};
static const cm_flag flag_samples = {"samples", "KIND", .help = "on-cpu, off-cpu or all (all)"};
static const cm_flag flag_title = {"title", "TEXT", .help = "the heading of the SVG"};

enum { MOST_RESULT_BYTES = 256 << 20 };

typedef struct {
    cm_one_off run;
    cm_pipeline *pipeline; // NULL without a store.
    cm_json *json;
    cm_stacks stacks;
    cm_error fault; // Of the input that is being read.
} drawing;

static void drawing_deinit(drawing *self) {
    cm_stacks_deinit(&self->stacks);
    cm_json_destroy(self->json);
    cm_pipeline_destroy(self->pipeline);
    cm_one_off_deinit(&self->run);
}

static void take_outcome(size_t index, const cm_outcome *outcome, void *context) {
    (void)index;
    drawing *self = context;
    if (outcome->refusal && outcome->refusal->code != CM_UNSUPPORTED)
        self->fault = *outcome->refusal;
    else if (outcome->refusal || !outcome->crash->profile)
        cm_error_set(&self->fault, CM_UNSUPPORTED,
                     "%s: expected a session, as protobuf or JSON, or a profile result",
                     outcome->refusal ? "not a profile" : "this is a crash report");
    else
        cm_stacks_add_result(&self->stacks, self->json, outcome->result, &self->fault);
}

static bool add_input(drawing *self, cm_str bytes) {
    self->fault.code = CM_OK;
    if (cm_stacks_probe(self->json, bytes))
        return cm_stacks_add_result(&self->stacks, self->json, bytes, &self->fault);
    if (!self->pipeline)
        return cm_fail(&self->fault, CM_USAGE, "not a profile result; a session needs --store");
    cm_run_after_downloads(self->run.downloads, cm_clock_wall_us(), self->pipeline, &bytes, 1,
                           take_outcome, self);
    return self->fault.code == CM_OK;
}

static bool add_batch(const cm_input_batch *batch, void *context) {
    drawing *self = context;
    bool ok = true;
    for (size_t i = 0; i < batch->count; i++) {
        if (!add_input(self, batch->reports[i])) {
            cm_print_refusal(batch->source, batch->lines[i], &self->fault, false);
            ok = false;
        }
    }
    return ok;
}

static bool start(drawing *self, const cm_arguments *args, cm_error *err) {
    cm_str kind = cm_str_of(cm_flag_text(args, &flag_samples, "all"));
    self->stacks.without_off_cpu = cm_str_is_nocase(kind, "on-cpu");
    self->stacks.without_on_cpu = cm_str_is_nocase(kind, "off-cpu");
    if (!self->stacks.without_on_cpu && !self->stacks.without_off_cpu &&
        !cm_str_is_nocase(kind, "all"))
        return cm_fail(err, CM_USAGE, "--samples takes on-cpu, off-cpu or all, not '%.*s'",
                       CM_STR_ARG(kind));
    if (cm_flag_is_set(args, &flag_pprof) && cm_flag_is_set(args, &flag_folded))
        return cm_fail(err, CM_USAGE, "give --folded or --pprof, not both");
    if (cm_flag_is_set(args, &flag_pprof) && isatty(STDOUT_FILENO))
        return cm_fail(err, CM_USAGE, "a pprof profile is binary: redirect it to a file");
    if (!cm_flag_is_set(args, &cm_flag_optional_store))
        return true;
    if (!cm_one_off_init(&self->run, args, err))
        return false;
    self->run.setup.settings.max_result_bytes = MOST_RESULT_BYTES;
    self->run.setup.settings.without_memory_caches = true;
    self->run.engine = cm_engine_create(&self->run.setup.settings);
    self->pipeline = cm_pipeline_create(self->run.engine);
    return true;
}

static int flamegraph(const cm_arguments *args) {
    CM_SCOPED(drawing) self = {.json = cm_json_create()};
    cm_error err;
    if (!start(&self, args, &err))
        return cm_exit_with(&err);
    bool ok = cm_read_inputs(&args->operands, false, add_batch, &self);
    const cm_stacks *stacks = &self.stacks;
    for (uint32_t i = 1; i < cm_string_set_count(&stacks->warnings); i++)
        cm_log(CM_LOG_WARNING, "%s", cm_string_set_get(&stacks->warnings, i).data);
    if (!stacks->result_count)
        return CM_EXIT_FAILED;
    if (!stacks->sample_count)
        cm_log(CM_LOG_WARNING, "there are no samples to show");
    CM_SCOPED(cm_buf) out = {0};
    if (cm_flag_is_set(args, &flag_folded))
        cm_stacks_write_folded(stacks, &out);
    else if (cm_flag_is_set(args, &flag_pprof))
        cm_stacks_write_pprof(stacks, &out);
    else
        cm_stacks_write_svg(stacks, cm_str_of(cm_flag_text(args, &flag_title, "Flame graph")),
                            &out);
    cm_print(cm_buf_str(&out));
    return ok ? CM_EXIT_DONE : CM_EXIT_FAILED;
}

const cm_command cm_command_flamegraph = {
    .name = "flamegraph",
    .operands = "FILE...",
    .summary = "Draw profile sessions, or their results, as one SVG flame graph.\n"
               "'-' is stdin. Sessions need --store; results have their names already.",
    .flags =
        (const cm_flag *const[]){&cm_flag_optional_store, &flag_folded, &flag_pprof, &flag_samples,
                                 &flag_title, CM_STORE_CACHE_FLAGS, CM_SOURCE_FLAGS, NULL},
    .run = flamegraph,
};
