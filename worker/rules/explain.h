// What the rules do to crashes. This file shows what the signer made of each frame of one crash,
// for `explain`. trial.h signs published results by other rules, for `rules try`, and changes.h
// adds up how the crashes then move between groups.
#pragma once

#include "result/result.h"

/** Appends the verdict and the crashed thread's rows. The result must have its decisions. */
void cm_explain_decisions(const cm_result *result, bool as_json, cm_buf *out);
