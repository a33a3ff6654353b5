// A procedure call chain: the crashed thread joined to the threads that called it.
#pragma once

#include "base/arena.h"
#include "model/crash.h"
#include "signature/rules.h"

/** One thread's part. Calls are counted from the innermost, inlined ones too. */
typedef struct {
    size_t thread;
    size_t first_call, end_call;
} cm_chain_link;

/** The crashed thread comes first. No links means no chain. */
typedef struct {
    cm_chain_link *links;
    size_t count;
    cm_str unknown_caller; // The id that the last thread names, if no thread has it.
    bool is_cut;           // It goes on past the most links.
} cm_call_chain;

/** Follows `called_from` until it ends, repeats or names no thread. It lives in the arena. */
cm_call_chain cm_call_chain_follow(const cm_crash *crash, cm_arena *arena);
/** Sets each link's calls, less the middleware at its joints. The threads must have their chains.
 */
void cm_call_chain_trim(cm_call_chain *chain, const cm_project_rules *rules, const cm_crash *crash);
