// Signing a published result again, with no symbols at hand. The crash and the published verdict
// are as result/reader.h gives them.
#pragma once

#include "signature/sure_frames.h"

#define CM_WHY_NO_REPLAY                                                                           \
    "was cut, or is from a release that did not record the report's kind, its walk and the "       \
    "system's folders"

/** Whether the crash gives its published signature or failure under these rules. If they made the
 *  result and it does not, the result lacks something, and CM_WHY_NO_REPLAY says what. */
bool cm_replay_agrees(cm_signer *signer, const cm_rules *rules, const cm_crash *crash,
                      const cm_verdict *published, cm_arena *arena);

/** The image that a failure is due to, for a result that does not state it. It is the one that the
 *  built-in rules stop at, or NULL. The crash's frames are changed. Any thread may call. */
const cm_image *cm_replay_blame(cm_crash crash, cm_failure failure, cm_arena *arena);
/** What the built-in rules make of each call of a thread. Any thread may call. */
cm_decisions cm_replay_decisions(cm_crash crash, size_t thread, cm_arena *arena);
