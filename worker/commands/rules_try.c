#include "base/log.h"
#include "cli/inputs.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "rules/changes.h"
#include "signature/replay.h"

static const cm_flag flag_tried = {"rules", "FILE", "the rules to try, or 'strict'; may repeat",
                                   .is_required = true, .repeats = true};
static const cm_flag flag_current = {
    "current", "FILE", "the rules that made the results, if not the defaults; may repeat",
    .repeats = true};

typedef struct {
    const cm_rules *current, *tried;
    cm_json *json;
    cm_signer *signer;
    cm_arena arena;
    cm_changes changes;
    size_t unchecked, left_out;
    bool as_json;
} session;

static void try_result(session *run, cm_replay *replay) {
    const cm_rules *makers =
        cm_str_equal(replay->rules, cm_rules_name(run->tried)) ? run->tried : run->current;
    bool are_known = cm_str_equal(replay->rules, cm_rules_name(makers));
    if (!cm_replay_fit(replay, run->signer, makers, &run->arena)) {
        run->left_out += are_known;
        run->unchecked += !are_known;
        if (are_known) // What it would show is our misreading, and not the rules' doing.
            return;
    }
    cm_verdict after = cm_replay_sign(replay, run->signer, run->tried, &run->arena);
    cm_changes_add(&run->changes, &replay->crash.origin, &replay->verdict, &after);
}

static bool run_batch(const cm_input_batch *batch, void *context) {
    session *run = context;
    bool ok = true;
    for (size_t i = 0; i < batch->count; i++) {
        cm_replay replay;
        cm_error err;
        if (cm_replay_read(run->json, batch->reports[i], &run->arena, &replay, &err)) {
            try_result(run, &replay);
        } else if (err.code != CM_NO_CRASH) {
            cm_print_refusal(batch->source, batch->lines[i], &err, run->as_json);
            ok = false;
        }
        cm_arena_reset(&run->arena);
    }
    return ok;
}

static int try_rules(const cm_arguments *args) {
    cm_error err;
    CM_AUTO(cm_rules) tried = cm_rules_from_flag(args, &flag_tried, &err);
    CM_AUTO(cm_rules) current = tried ? cm_rules_from_flag(args, &flag_current, &err) : NULL;
    if (!current)
        return cm_exit_with(&err);
    CM_AUTO(cm_json) json = cm_json_create();
    CM_AUTO(cm_signer) signer = cm_signer_create();
    session run = {current, tried, json, signer, .as_json = cm_flag_is_set(args, &cm_flag_json)};
    bool ok = cm_read_inputs(&args->operands, run.as_json, run_batch, &run);
    CM_SCOPED(cm_buf) out = {0};
    cm_changes_render(&run.changes, run.as_json, &out);
    cm_print(cm_buf_str(&out));
    if (run.unchecked)
        cm_log(CM_LOG_WARNING,
               "results that other rules made, and that may be misread: %zu; name those rules "
               "with --current",
               run.unchecked);
    if (run.left_out)
        cm_log(CM_LOG_WARNING,
               "results left out, because their frames alone do not give their signature: %zu",
               run.left_out);
    cm_changes_deinit(&run.changes);
    cm_arena_deinit(&run.arena);
    return ok ? CM_EXIT_DONE : CM_EXIT_FAILED;
}

const cm_command cm_command_rules_try = {
    .name = "rules try",
    .operands = "RESULTS...",
    .summary = "Show which groups other rules would merge or split.\n"
               "It reads results as the worker or 'symbolicate --json' gives them. '-' is stdin.",
    .flags = (const cm_flag *const[]){&flag_tried, &flag_current, &cm_flag_json, NULL},
    .run = try_rules,
};
