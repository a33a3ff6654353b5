#include "rules/explain.h"

#include "cli/one_off.h"
#include "commands/commands.h"

static bool print_decisions(const cm_outcome *outcome, void *context, cm_error *err) {
    cm_one_off *run = context;
    if (!outcome->typed)
        return cm_fail(err, CM_NO_CRASH, "a profile has no signature");
    CM_SCOPED(cm_buf) out = {0};
    cm_explain_decisions(outcome->typed, run->as_json, &out);
    cm_one_off_print(run, cm_buf_str(&out));
    return true;
}

static int explain(const cm_arguments *args) {
    CM_SCOPED(cm_one_off) run = {.takes_results = true, .prints_advice = true};
    cm_error err;
    if (!cm_one_off_init(&run, args, &err))
        return cm_exit_with(&err);
    run.setup.settings.crashed_thread_only = run.setup.settings.keeps_details = true;
    return cm_one_off_run(&run, &args->operands, print_decisions, &run) ? CM_EXIT_DONE
                                                                        : CM_EXIT_FAILED;
}

const cm_command cm_command_explain = {
    .name = "explain",
    .operands = "REPORT...",
    .starts_light = true,
    .summary =
        "Show which rule kept or dropped each frame of a signature.\n"
        "'-' is stdin. With no --store, it uses this machine's own files and DEBUGINFOD_URLS.",
    .flags = (const cm_flag *const[]){CM_ONE_OFF_FLAGS, NULL},
    .run = explain,
};
