#include "base/log.h"
#include "cli/inputs.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "rules/trial.h"
#include "signature/replay.h"

static const cm_flag flag_tried = {"rules", "FILE", "the rules to try, or 'strict'; may repeat",
                                   .is_required = true, .repeats = true};
static const cm_flag flag_current = {
    "current", "FILE", "the rules that made the results, if not the defaults; may repeat",
    .repeats = true};

typedef struct {
    cm_rules_trial *trial;
    bool as_json;
} reading;

static bool add_batch(const cm_input_batch *batch, void *context) {
    const reading *self = context;
    bool ok = true;
    for (size_t i = 0; i < batch->count; i++) {
        cm_error err;
        if (!cm_rules_trial_add(self->trial, batch->reports[i], &err)) {
            cm_print_refusal(batch->source, batch->lines[i], &err, self->as_json);
            ok = false;
        }
    }
    return ok;
}

static int try_rules(const cm_arguments *args) {
    cm_error err;
    CM_AUTO(cm_rules) tried = cm_rules_from_flag(args, &flag_tried, &err);
    CM_AUTO(cm_rules) current = tried ? cm_rules_from_flag(args, &flag_current, &err) : NULL;
    if (!current)
        return cm_exit_with(&err);
    CM_SCOPED(cm_rules_trial) trial = {.current = current, .tried = tried};
    bool as_json = cm_flag_is_set(args, &cm_flag_json);
    bool ok = cm_read_inputs(&args->operands, as_json, add_batch, &(reading){&trial, as_json});
    CM_SCOPED(cm_buf) out = {0};
    cm_rules_trial_render(&trial, as_json, &out);
    cm_print(cm_buf_str(&out));
    if (trial.unchecked)
        cm_log(CM_LOG_WARNING,
               "results that other rules made, and that may be misread: %zu; name those rules "
               "with --current",
               trial.unchecked);
    if (trial.left_out)
        cm_log(
            CM_LOG_WARNING,
            "results left out, because their frames alone do not give their signature: %zu; such "
            "a result " CM_WHY_NO_REPLAY,
            trial.left_out);
    return ok ? CM_EXIT_DONE : CM_EXIT_FAILED;
}

const cm_command cm_command_rules_try = {
    .name = "rules try",
    .operands = "RESULTS...",
    .summary = "Show which groups and families other rules would merge or split.\n"
               "It reads results as the worker or 'symbolicate --json' gives them. '-' is stdin.",
    .flags = (const cm_flag *const[]){&flag_tried, &flag_current, &cm_flag_json, NULL},
    .run = try_rules,
};
