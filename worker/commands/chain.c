#include "cli/one_off.h"
#include "commands/commands.h"
#include "render/text.h"
#include "result/join.h"
#include "result/writer.h"

enum { MOST_FILES = 64 };

// A result lasts only as long as its outcome, so each file is read from within the outcome of the
// one before, and the last prints them all.
typedef struct {
    cm_one_off *run;
    const cm_texts *paths;
    const cm_result *parts[MOST_FILES];
    size_t count;
    bool has_failed;
} joining;

static void print_chain(const joining *self) {
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_buf) out = {0};
    cm_result joined = cm_result_join(self->parts, self->paths->items, self->count,
                                      self->run->setup.rules, &arena);
    if (self->run->as_json)
        cm_result_write(&joined, CM_MAX_REPORT_BYTES, &out);
    else
        cm_render_call_chain_text(&joined, &out);
    cm_one_off_print(self->run, cm_buf_str(&out));
}

static bool take_part(const cm_outcome *outcome, void *context, cm_error *err) {
    joining *self = context;
    const cm_crash *crash = outcome->crash;
    if (!crash->thread_count || !crash->threads[crash->crashed].frame_count)
        return cm_fail(err, CM_NO_CRASH, "it holds no stack");
    self->parts[self->count++] = outcome->typed;
    const cm_texts next = {&self->paths->items[self->count], 1, 1};
    if (self->count == self->paths->count)
        print_chain(self);
    else if (!cm_one_off_run(self->run, &next, take_part, self))
        self->has_failed = true;
    return true;
}

static int chain(const cm_arguments *args) {
    CM_SCOPED(cm_one_off) run = {.takes_results = true, .takes_one_each = true};
    cm_error err;
    if (args->operands.count > MOST_FILES) {
        cm_error_set(&err, CM_USAGE, "expected at most %d files", MOST_FILES);
        return cm_exit_with(&err);
    }
    if (!cm_one_off_init(&run, args, &err))
        return cm_exit_with(&err);
    run.setup.settings.keeps_details = true;
    joining self = {.run = &run, .paths = &args->operands};
    bool ok = cm_one_off_run(&run, &(cm_texts){args->operands.items, 1, 1}, take_part, &self);
    return ok && !self.has_failed && run.has_printed ? CM_EXIT_DONE : CM_EXIT_FAILED;
}

const cm_command cm_command_chain = {
    .name = "chain",
    .operands = "FILE...",
    .starts_light = true,
    .summary = "Glue stacks that called one another into one call chain.\n"
               "Give the callee first. Each file is one report, such as a WinDbg stack.",
    .flags = (const cm_flag *const[]){CM_ONE_OFF_FLAGS, NULL},
    .run = chain,
};
