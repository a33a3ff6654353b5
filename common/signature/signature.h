// All of signing: from a resolved thread to its signature, by the steps in docs/signatures.md.
//
// calls.h lists the thread's calls under their normalised names (normalise.h). bounds.h cuts off
// crash handlers and what started the thread. signature.c decides by the rules (rules.h) which of
// the others count, folds recursion, and hashes the rest. blame.h picks the one that makes the
// family, and unresolved.h names a crash that has none. sure_frames.h
// is what the other folders call: it first leaves out what a walk only guessed. replay.h signs a
// published result again, and call_chain.h trims the threads that called one another.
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
/** Copies the calls of the thread that was signed last. Their targets keep only their names. */
cm_decisions cm_signer_decisions(const cm_signer *signer, cm_arena *arena);

bool cm_signer_is_system(cm_signer *signer, const cm_project_rules *rules, const cm_image *image);
/** Sets the `owner` of each of the crashed thread's images, and `exact` where that follows from
 *  them. The crash must have threads. */
void cm_signer_set_owners(cm_signer *signer, const cm_project_rules *rules, cm_crash *crash);
