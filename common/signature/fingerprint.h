#pragma once

#include "model/verdict.h"

/** Replaces the family id of a grouped crash with the one that its sender's fingerprint gives. */
void cm_verdict_follow_fingerprint(cm_verdict *verdict, const cm_crash *crash);
