// Published results, signed again by other rules.
#pragma once

#include "base/json.h"
#include "rules/changes.h"
#include "signature/signature.h"

/** Set the rules, which it borrows, and leave the rest zero. For one thread at a time. */
typedef struct {
    const cm_rules *current, *tried;
    cm_changes changes;
    cm_changes family_changes; // Among the crashes that keep their signature.
    size_t unchecked;          // Results that neither set of rules made, and that may be misread.
    size_t left_out;           // Results from which their own rules do not give their signature.
    cm_json *json;
    cm_signer *signer;
} cm_rules_trial;

void cm_rules_trial_deinit(cm_rules_trial *trial);
/** Skips a refusal or a profile, and fails on anything else that is no result. */
bool cm_rules_trial_add(cm_rules_trial *trial, cm_str text, cm_error *err);
/** Appends the changes. Nothing may be added afterwards. */
void cm_rules_trial_render(cm_rules_trial *trial, bool as_json, cm_buf *out);
