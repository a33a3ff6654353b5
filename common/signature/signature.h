// From a resolved thread to its signature, by the steps in docs/signatures.md.
#pragma once

#include "base/arena.h"
#include "model/verdict.h"
#include "signature/calls.h"

/** Scratch space for one thread at a time. */
typedef struct cm_signer cm_signer;

cm_signer *cm_signer_create(void);
void cm_signer_destroy(cm_signer *signer);
CM_DEFINE_DROP(cm_signer)

/** Signs the crashed thread, whose chains must be set. The verdict's names live in the arena. */
cm_verdict cm_sign(cm_signer *signer, const cm_project_rules *rules, const cm_crash *crash,
                   cm_arena *arena);
/** The calls of the thread that was signed last, innermost first. Valid until the next is. */
const cm_call *cm_signer_decisions(const cm_signer *signer, size_t *count);

bool cm_signer_is_system(cm_signer *signer, const cm_project_rules *rules, const cm_image *image);
