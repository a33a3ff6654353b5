// The signature of a thread that we walked. docs/dumps.md gives the rule and its reasons.
#pragma once

#include "signature/signature.h"

/** Like cm_sign, but a walked thread counts only above its first guess. `decisions` may be NULL. */
cm_verdict cm_sign_sure_frames(cm_signer *signer, const cm_project_rules *rules,
                               const cm_crash *crash, cm_arena *arena, cm_decisions *decisions);
