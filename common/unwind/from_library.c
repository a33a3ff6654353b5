// Finds who called a system library that has no rules. The library's frames are full of stale
// return addresses, so a word is taken only if nothing else on the stack explains it as well.
#include "unwind/call_chain.h"

enum { WORD = 8, STACK_ALIGNMENT = 16, SEARCHED_BYTES = 128 * 1024, RIVALLED_FRAMES = 4 };
enum { MAY_CALL_BACK = CM_REACHES_CALLBACK | CM_REACHES_IMPORT | CM_REACHES_POINTER };
// More bytes of stack than an assert, an allocator or a throw needs, even to abort.
enum { DEEPEST_ASSERT = 512, DEEPEST_CHECK = 1536, DEEPEST_THROW = 4096 };

// How well an import fits the place where the thread stopped.
typedef enum { NO_CANDIDATE, CONTRADICTS, UNLIKELY, LIKELY } fit;

typedef struct {
    cm_frame_state frame;
    uint16_t reaches;
    fit fit;
    cm_chain_of_calls chain;
} candidate;

typedef struct {
    const cm_walker *walker;
    const cm_frame_state *frame;
    cm_module *innermost; // The frame's library, or the one that called it if it is a leaf.
    bool is_aborting;
    candidate best;
    fit tie;               // Of the best candidate that has an equal.
    fit displaced;         // Of a candidate that needs a callback, for which no call was seen.
    cm_frame_state fatal;  // A call that ends the process, and whose callers do not fit.
    bool is_in_doubt;      // Only a call that ends the process can still be believed.
    bool follows_own_code; // The latest code address was not the system's.
    bool passed_other_than_libc;
    uint64_t latest_library_word;
} search;

typedef enum { GO_ON, DECLINE, ACCEPT, CERTAIN } decision;

static cm_frame_state frame_returning_to(cm_word_class address, uint64_t slot) {
    return (cm_frame_state){.pc = address, .sp = slot + WORD, .trust = CM_TRUST_CALL_SITE};
}

static bool is_c_library(const cm_module *module) {
    static const char *const names[] = {"libc.", "libc-",  "libm.",      "libm-",      "libpthread",
                                        "ld-",   "[vdso]", "linux-gate", "linux-vdso", NULL};
    return cm_str_starts_any(module->image.name, names);
}

static bool is_runtime(const cm_module *module) {
    static const char *const names[] = {"libstdc++", "libc++", "libgcc_s", "libunwind", NULL};
    return is_c_library(module) || cm_str_starts_any(module->image.name, names);
}

static fit fit_of(const search *job, uint16_t reaches, uint64_t slot) {
    enum { ELSEWHERE = CM_REACHES_IMPORT | CM_REACHES_POINTER };
    if (!is_runtime(job->innermost))
        return reaches & ELSEWHERE ? LIKELY : CONTRADICTS;
    uint16_t likely = CM_REACHES_CALLBACK, possible = CM_REACHES_LIBRARY & ~CM_REACHES_LEAF;
    if (job->is_aborting)
        likely = CM_REACHES_CHECK | CM_REACHES_FATAL;
    else if (job->frame->is_exact)
        likely |= CM_REACHES_CHECK | CM_REACHES_LIBC;
    else if (is_c_library(job->innermost))
        possible &= ~(CM_REACHES_CHECK | CM_REACHES_LIBC);
    if (slot - job->frame->sp > DEEPEST_CHECK)
        likely &= ~CM_REACHES_CHECK;
    if (job->passed_other_than_libc)
        likely |=
            CM_REACHES_IMPORT | (slot - job->frame->sp > DEEPEST_THROW ? 0 : CM_REACHES_THROW);
    return reaches & likely ? LIKELY : reaches & possible ? UNLIKELY : CONTRADICTS;
}

static uint64_t end_of(const cm_chain_of_calls *chain, size_t frames) {
    return chain->count ? chain->sps[CM_MIN(frames, chain->count) - 1] : 0;
}

static bool has_frame_at(const candidate *each, uint64_t sp) {
    for (size_t i = 0; i < each->chain.count; i++)
        if (each->chain.sps[i] == sp)
            return true;
    return each->frame.sp == sp;
}

// One of its calls has not returned, and the other has no such frame.
static bool disproves(const candidate *each, const candidate *other) {
    return each->chain.live_sp < end_of(&other->chain, CM_LONGEST_CHAIN) &&
           !has_frame_at(other, each->chain.live_sp);
}

// The rival lies within one of the best candidate's frames, so one of the two is stale.
static void weigh_rival(search *job, const candidate *rival) {
    bool is_proved = disproves(rival, &job->best), is_disproved = disproves(&job->best, rival);
    if (rival->reaches & MAY_CALL_BACK && !is_disproved)
        job->tie = CM_MAX(job->tie, job->displaced);
    if (is_proved && is_disproved)
        job->is_in_doubt = true;
    else if (is_proved || (!is_disproved && rival->fit > job->best.fit))
        job->best = *rival;
    else if (!is_disproved)
        job->tie = CM_MAX(job->tie, rival->fit);
}

// One of the best candidate's callers called through a pointer, which may have led to the library.
// The library's frames would then lie where the best candidate's seem to be.
static void weigh_own_caller(search *job, const candidate *rival) {
    if (job->best.fit == CONTRADICTS)
        job->best = *rival;
    else if (rival->reaches & CM_REACHES_POINTER &&
             job->latest_library_word + WORD + STACK_ALIGNMENT >= job->best.frame.sp)
        job->tie = CM_MAX(job->tie, rival->fit);
}

// The best candidate's callers lead to a library. Either `outer` called that library, which called
// back, or the best is stale and one of the library's own words only seems to end its chain.
static decision weigh_outer(search *job, const candidate *outer) {
    if (!outer->chain.count) // It is the program's entry.
        return ACCEPT;
    if (!(outer->reaches & MAY_CALL_BACK) || job->best.fit == CONTRADICTS) {
        if (outer->fit == CONTRADICTS)
            return GO_ON;
        if (outer->fit < job->best.fit || (outer->reaches & MAY_CALL_BACK && outer->fit != LIKELY))
            return DECLINE;
        job->displaced = job->best.fit;
        job->best = *outer;
        return GO_ON;
    }
    bool is_callback =
        outer->reaches == CM_REACHES_CALLBACK
            ? job->best.fit == LIKELY
            : job->best.chain.library != job->innermost && !is_c_library(job->best.chain.library);
    return is_callback ? ACCEPT : DECLINE;
}

// Such a call never returns, so it is not stale. But the word may be a copy, or a function pointer.
static bool is_surely_fatal(search *job, const candidate *next, cm_call_site site) {
    bool has_rival = job->best.fit == LIKELY && next->frame.sp - job->frame->sp > DEEPEST_ASSERT;
    if (site.starts_function && (next->fit != LIKELY || has_rival))
        return false;
    if (next->chain.end == CM_CHAIN_WHOLE || (next->chain.end && next->chain.count > 1))
        return true;
    if (site.starts_function || next->fit != LIKELY)
        return false;
    job->is_in_doubt = true;
    job->fatal = job->fatal.pc.module ? job->fatal : next->frame;
    return next->chain.end != CM_CHAIN_BROKEN;
}

static decision weigh_call(search *job, cm_word_class word, uint64_t slot, cm_call_site site) {
    uint16_t reaches = site.reaches & CM_REACHES_LIBRARY;
    candidate next = {frame_returning_to(word, slot), reaches, .fit = fit_of(job, reaches, slot)};
    cm_chain_follow(job->walker, next.frame, &next.chain);
    if (reaches & CM_REACHES_THROW) // It ends without returning.
        next.chain.live_sp = UINT64_MAX;
    if (reaches == CM_REACHES_FATAL && is_surely_fatal(job, &next, site)) {
        job->best = next;
        return CERTAIN;
    }
    if (!next.chain.end)
        return GO_ON;
    if (!job->best.fit) {
        // A pointer may as well have led to the image's own code, whose frames are then damaged.
        job->is_in_doubt |=
            reaches & CM_REACHES_POINTER && job->follows_own_code && next.fit != LIKELY;
        job->best = next;
    } else if (slot >= end_of(&job->best.chain, CM_LONGEST_CHAIN)) {
        return weigh_outer(job, &next);
    } else if (has_frame_at(&job->best, next.frame.sp)) {
        weigh_own_caller(job, &next);
    } else {
        weigh_rival(job, &next);
    }
    return GO_ON;
}

// A handler in a library, or one that ended in a tail call, leaves no frame to find it by.
static bool is_live_signal_frame(const cm_walker *walker, const cm_frame_state *trampoline) {
    cm_frame_state interrupted = {0};
    if (!cm_step_through_signal(walker, trampoline, &interrupted) ||
        !cm_signal_frame_is_of_fault(walker, trampoline->sp, &interrupted))
        return false;
    if (!cm_span_holds(walker->thread->stack, interrupted.sp))
        return true;
    cm_chain_of_calls chain;
    cm_chain_follow(walker, interrupted, &chain);
    return chain.end || !cm_walker_rule_at(walker, interrupted.pc, true).size;
}

static decision weigh_word(search *job, cm_word_class word, uint64_t slot) {
    const cm_walker *walker = job->walker;
    cm_unwind_table *table = cm_walker_rules_of(walker, word.module);
    bool knows_calls = table && cm_unwind_table_has_calls(table),
         is_system = cm_walker_is_system(walker, word.module);
    cm_call_site site;
    decision outcome = GO_ON;
    if (cm_follows_call_to_library(walker, word, &site)) {
        outcome = weigh_call(job, word, slot, site);
    } else if (is_system && !job->best.fit) {
        cm_frame_state trampoline = frame_returning_to(word, slot);
        if (is_live_signal_frame(walker, &trampoline)) {
            job->best.frame = trampoline;
            return CERTAIN;
        }
    } else if (!knows_calls && !job->best.fit && cm_walker_may_return_to(walker, word)) {
        job->is_in_doubt = true; // It may be the caller, and nothing can show that.
    }
    job->follows_own_code = !is_system;
    if (word.module == job->innermost || (is_system && is_runtime(job->innermost)))
        job->latest_library_word = slot;
    job->passed_other_than_libc |= is_system && !is_c_library(word.module);
    return outcome;
}

// After an overflow, the stack pointer lies below what the dump holds.
static uint64_t first_slot(const cm_walker *walker, uint64_t sp) {
    uint64_t held = cm_dump_stack(walker->thread->dump, sp).span.start;
    walker->dependencies->is_incomplete |= held > sp;
    return CM_MAX(held, sp) / WORD * WORD;
}

static decision search_stack(search *job) {
    const cm_walker *walker = job->walker;
    const cm_chain_of_calls *chain = &job->best.chain;
    uint64_t first = first_slot(walker, job->frame->sp);
    for (uint64_t slot = first;; slot += WORD) {
        // A rival further out would mean that all these frames are stale, and none was overwritten.
        if (job->best.fit && slot >= CM_MIN(end_of(chain, RIVALLED_FRAMES), chain->live_sp)) {
            if (chain->end == CM_CHAIN_WHOLE || chain->live_sp != UINT64_MAX)
                return ACCEPT;
            slot = CM_MAX(slot, end_of(chain, CM_LONGEST_CHAIN));
        }
        if (slot - CM_MAX(first, end_of(chain, CM_LONGEST_CHAIN)) == SEARCHED_BYTES ||
            !cm_walker_spend(walker, 1))
            return DECLINE;
        cm_word_class word = cm_walk_dependencies_look_for_code(walker->dependencies, slot);
        if (word.kind == CM_WORD_UNKNOWN)
            return ACCEPT;
        // A call is made with the stack aligned.
        if (word.kind != CM_WORD_CODE || (slot + WORD) % STACK_ALIGNMENT)
            continue;
        decision outcome = weigh_word(job, word, slot);
        if (outcome != GO_ON)
            return outcome;
    }
}

cm_caller cm_step_from_call(const cm_walker *walker, const cm_frame_state *frame,
                            cm_frame_state *caller) {
    cm_call_site site;
    bool is_pushed = walker->thread->cpu->lr == CM_NO_REGISTER;
    // A function that has moved the stack pointer keeps it aligned, or has pushed a register there.
    if (!frame->is_exact || (is_pushed && (frame->sp + WORD) % STACK_ALIGNMENT) ||
        !cm_step_from_leaf(walker, frame, caller))
        return CM_CALLER_UNKNOWN;
    return cm_follows_call_to_library(walker, caller->pc, &site) ? CM_CALLER_FOUND
                                                                 : CM_CALLER_UNKNOWN;
}

// A thread that signals itself stops after a system call that has succeeded. That leaves its own
// end in rcx.
static bool is_aborting(const cm_walker *walker, const cm_frame_state *frame) {
    enum { RAX = 0, RCX = 2 };
    return frame->is_exact &&
           cm_walk_dependencies_value_is(walker->dependencies, frame->slots[RAX], 0) &&
           cm_walk_dependencies_look(walker->dependencies, frame->slots[RCX]).address ==
               frame->pc.address;
}

static bool is_believed(const search *job) {
    const candidate *best = &job->best;
    // Between the C library and the program's entry there is `main`, whose frame is then damaged.
    if (!best->fit || job->is_in_doubt || !best->chain.count)
        return false;
    return best->fit > CM_MAX(job->tie, CONTRADICTS) || best->chain.live_sp == best->frame.sp;
}

cm_caller cm_step_from_library(const cm_walker *walker, const cm_frame_state *frame,
                               cm_frame_state *caller) {
    if (cm_step_from_call(walker, frame, caller)) {
        *caller = frame_returning_to(caller->pc, frame->sp);
        return CM_CALLER_FOUND;
    }
    search job = {walker, frame, frame->pc.module, .is_aborting = is_aborting(walker, frame)};
    if (caller->pc.kind == CM_WORD_CODE && cm_walker_is_system(walker, caller->pc.module) &&
        is_c_library(job.innermost))
        job.innermost = caller->pc.module;
    job.passed_other_than_libc = !is_c_library(job.innermost);
    decision outcome = search_stack(&job);
    *caller =
        outcome == CERTAIN || (outcome == ACCEPT && is_believed(&job)) ? job.best.frame : job.fatal;
    return caller->pc.module ? CM_CALLER_FOUND : CM_CALLER_UNKNOWN;
}
