// One call chain out of the stacks of several reports.
#pragma once

#include "result/result.h"

/** Joins each result's crashed thread and the callers that it names, the callee first. With several
 *  results, the threads are numbered afresh, and those of `parts[i]` get the name `names[i]`. The
 *  threads must have their chains. It borrows from the parts, and lives in the arena. */
cm_result cm_result_join(const cm_result *const *parts, const char *const *names, size_t count,
                         const cm_rules *rules, cm_arena *arena);
