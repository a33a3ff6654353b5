// The signature of a thread that we walked. docs/unwinding.md gives the rule and its reasons.
#pragma once

#include "signature/signature.h"

/** How many of the crashed thread's frames stand above the first guess. */
size_t cm_count_sure_frames(cm_signer *signer, const cm_project_rules *rules,
                            const cm_crash *crash);
/** Like cm_sign, but a walked thread counts only above its first guess. */
cm_verdict cm_sign_sure_frames(cm_signer *signer, const cm_project_rules *rules,
                               const cm_crash *crash, cm_arena *arena);
