// Signing a published result again, with no symbols at hand.
#pragma once

#include "base/json.h"
#include "signature/signature.h"

/** A result's crashed thread. It lives in the arena, and borrows the result's bytes. */
typedef struct {
    cm_crash crash;
    cm_verdict verdict; // As published.
    cm_str rules;
    bool lacked_rules;
} cm_replay;

bool cm_replay_read(cm_json *json, cm_str bytes, cm_arena *arena, cm_replay *replay, cm_error *err);
/** A result does not say who wrote its stack, or where its images lay. This looks for a reading in
 *  which `rules` give the published verdict. If there is none, it leaves the plainest. */
bool cm_replay_fit(cm_replay *replay, cm_signer *signer, const cm_rules *rules, cm_arena *arena);
cm_verdict cm_replay_sign(const cm_replay *replay, cm_signer *signer, const cm_rules *rules,
                          cm_arena *arena);
