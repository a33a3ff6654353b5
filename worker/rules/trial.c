#include "rules/trial.h"

#include "result/reader.h"
#include "signature/replay.h"

void cm_rules_trial_deinit(cm_rules_trial *trial) {
    cm_changes_deinit(&trial->changes);
    cm_changes_deinit(&trial->family_changes);
    cm_json_destroy(trial->json);
    cm_signer_destroy(trial->signer);
}

bool cm_rules_trial_add(cm_rules_trial *trial, cm_str text, cm_error *err) {
    if (!trial->json) {
        trial->json = cm_json_create();
        trial->signer = cm_signer_create();
        trial->family_changes.is_of_families = true;
    }
    CM_SCOPED(cm_arena) arena = {0};
    cm_result result;
    if (!cm_result_read_checked(trial->json, text, &arena, &result, err))
        return err->code == CM_NO_CRASH;
    const cm_crash *crash = result.crash;
    const cm_rules *makers =
        cm_str_equal(result.rules, cm_rules_name(trial->tried)) ? trial->tried : trial->current;
    if (!cm_replay_agrees(trial->signer, makers, crash, &result.verdict, &arena)) {
        if (cm_str_equal(result.rules, cm_rules_name(makers))) {
            trial->left_out++; // A change would show what it lacks, and not what the rules do.
            return true;
        }
        trial->unchecked++;
    }
    const cm_project_rules *tried = cm_rules_for_project(trial->tried, crash->origin.project);
    cm_verdict after = cm_sign_sure_frames(trial->signer, tried, crash, &arena, NULL);
    cm_changes_add(&trial->changes, &crash->origin, &result.verdict, &after);
    if (!after.failure && strcmp(after.signature_id, result.verdict.signature_id) == 0)
        cm_changes_add(&trial->family_changes, &crash->origin, &result.verdict, &after);
    return true;
}

void cm_rules_trial_render(cm_rules_trial *trial, bool as_json, cm_buf *out) {
    CM_SCOPED(cm_buf) summary = {0};
    if (!as_json)
        cm_changes_summarise(&trial->changes, &summary);
    cm_changes_render(&trial->changes, as_json, out);
    cm_changes_render(&trial->family_changes, as_json, out);
    cm_buf_add_str(out, cm_buf_str(&summary));
}
