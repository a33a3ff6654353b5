#include "signature/bounds.h"

#include "signature/facts.h"

// A throw reaches its terminate handler through at least so many of the C++ runtime's functions.
enum { FRAMES_TO_TERMINATE = 3 };

void cm_mark_interrupted_frames(const cm_crash *crash) {
    const cm_thread *thread = &crash->threads[crash->crashed];
    for (size_t i = 1; i + 1 < thread->frame_count; i++) {
        cm_frame *frame = &thread->frames[i];
        if (frame->image != frame[-1].image && frame->image != CM_NO_IMAGE && !frame->reported &&
            crash->images[frame->image].owner == CM_OWNER_SYSTEM)
            frame[1].exact |= cm_frame_trampoline_odds(crash, frame) == CM_TRAMPOLINE_LIKELY;
    }
}

static void start_after(cm_signing *job, size_t at, cm_decision decision, const cm_glob *rule) {
    size_t end = at + 1;
    while (decision == CM_DECISION_ENTERS_HANDLER && end < job->end &&
           job->calls[end].frame == job->calls[at].frame)
        end++;
    cm_signing_decide(job, job->start, at, CM_DECISION_IN_HANDLER, NULL);
    cm_signing_decide(job, at, end, decision, rule);
    job->start = end;
}

static void skip_signal_handler(cm_signing *job) {
    for (size_t at = 0; at < job->end; at++) {
        if (job->calls[at].enters_handler && !job->calls[at].is_guess) {
            start_after(job, at, CM_DECISION_ENTERS_HANDLER, NULL);
            return;
        }
    }
}

static void skip_by_rule(cm_signing *job) {
    size_t at = job->start;
    while (at < job->end && !cm_signing_match(job, CM_RULE_START_AFTER, at))
        at++;
    for (const cm_glob *rule;
         at < job->end && (rule = cm_signing_match(job, CM_RULE_START_AFTER, at));) {
        cm_signing_decide(job, job->start, ++at, CM_DECISION_BEFORE_START, rule);
        job->start = at;
    }
}

static void find_end(cm_signing *job) {
    size_t count = job->count, stop = job->start;
    const cm_glob *entry = NULL;
    while (stop < count && !(entry = cm_signing_match(job, CM_RULE_STOP, stop)))
        stop++;
    for (size_t at = job->start; at < stop; at++) {
        const cm_glob *starter = cm_signing_match(job, CM_RULE_STARTER, at);
        if (!starter && !entry) // A function that `main` called starts no thread by its name alone.
            starter = cm_signing_match(job, CM_RULE_PLAIN_STARTER, at);
        if (starter && !cm_signing_match(job, CM_RULE_KEEP, at)) {
            cm_signing_decide(job, at, at + 1, CM_DECISION_STARTER, starter);
            cm_signing_decide(job, at + 1, count, CM_DECISION_BELOW_ENTRY, starter);
            job->end = at;
            job->reached_entry = true;
            return;
        }
    }
    job->entry = entry;
    job->end = entry ? stop + 1 : count;
    cm_signing_decide(job, job->end, count, CM_DECISION_BELOW_ENTRY, entry);
    const cm_call *last = &job->calls[count - 1];
    job->reached_entry = entry || (last->system_rule && !last->is_guess);
    // Debuggers end a Rust or Go stack at the program's own `main`.
    job->reached_entry |=
        cm_str_ends(last->target.name, "::main") || cm_str_is(last->target.name, "main.main");
    // A kernel without an unwinder can only guess, but its trace is whole once it shows the way in.
    job->reached_entry |= cm_signing_match_dialect(job, CM_RULE_STARTER, count - 1) != NULL;
    job->reached_entry |= job->crash->dialect == CM_DIALECT_TRACER;
    // A dump's writer finds no stack at a pointer that has left it, so one frame is all there is.
    job->reached_entry |= job->thread->frame_count == 1 && cm_crash_overflowed_stack(job->crash);
}

// What calls a terminate handler or a panic hook. The outermost counts, as a handler may throw too.
static void skip_runtime_handler(cm_signing *job) {
    for (size_t at = job->end; at-- > job->start;) {
        const cm_glob *rule = cm_signing_match(job, CM_RULE_CALLS_HANDLER, at);
        if (rule && !cm_signing_match(job, CM_RULE_KEEP, at)) {
            start_after(job, at, CM_DECISION_CALLS_HANDLER, rule);
            return;
        }
    }
}

// The unnamed system call at `at` called another image, and the system's calls end before `below`.
static cm_trampoline_odds odds_of_handler(const cm_signing *job, size_t at, size_t below) {
    const cm_call *call = &job->calls[at];
    cm_trampoline_odds odds =
        cm_frame_trampoline_odds(job->crash, &job->thread->frames[call->frame]);
    if (cm_call_is_in_cpp_runtime(call) && !call[-1].system_rule && cm_crash_aborted(job->crash))
        odds = below - at >= FRAMES_TO_TERMINATE ? CM_TRAMPOLINE_LIKELY : CM_TRAMPOLINE_MAYBE;
    bool is_runtime = odds || cm_str_is(call->target.image_stem, "libc");
    return is_runtime && cm_signing_match(job, CM_RULE_HANDLER_NAME, at - 1) ? CM_TRAMPOLINE_LIKELY
                                                                             : odds;
}

// Without the system's symbols, a handler is code that the system called, above a part of the
// program. It may be a crash SDK's, which counts as the system's too.
static void skip_hidden_handler(cm_signing *job) {
    bool has_own_call = false;
    for (size_t at = job->start + 1; at < job->end; at++) {
        const cm_call *call = &job->calls[at];
        has_own_call |= !call[-1].system_rule;
        if (!call->system_rule || call->location || call->is_guess ||
            cm_str_equal(call->target.image_name, call[-1].target.image_name))
            continue;
        size_t below = at;
        while (below < job->end && (job->calls[below].system_rule || job->calls[below].is_guess))
            below++;
        cm_trampoline_odds odds =
            below < job->end ? odds_of_handler(job, at, below) : CM_TRAMPOLINE_NO;
        if (odds && has_own_call && call->awaits_symbols)
            job->first_doubt = CM_MIN(job->first_doubt, at);
        if (odds == CM_TRAMPOLINE_MAYBE && !job->maybe_fault)
            job->maybe_fault = below;
        if (odds == CM_TRAMPOLINE_LIKELY) {
            start_after(job, at, CM_DECISION_LIKELY_ENTERS_HANDLER, NULL);
            job->maybe_fault = 0;
        }
    }
}

// The call pushed its return address, so the next frame is sure, unless a frame pointer gave it.
static void skip_bad_call(cm_signing *job) {
    if (job->start + 1 >= job->end || !job->calls[job->start].is_unmapped)
        return;
    const cm_call *target = &job->calls[job->start];
    const cm_frame *frame = &job->thread->frames[target->frame];
    bool is_caller_sure =
        job->crash->is_walked || (frame[1].trust != CM_TRUST_FP && frame[1].trust != CM_TRUST_SCAN);
    // Out of macOS's trampoline, a frame pointer leads to a stray word.
    bool is_stray = job->start && cm_str_is(target[-1].target.name, "_sigtramp");
    if (is_stray || (is_caller_sure && cm_frame_is_bad_call(job->crash, frame))) {
        cm_signing_decide(job, job->start, job->start + 1, CM_DECISION_BAD_CALL, NULL);
        job->start++;
    }
}

void cm_signing_find_bounds(cm_signing *job) {
    skip_signal_handler(job);
    skip_by_rule(job);
    find_end(job);
    skip_runtime_handler(job);
    skip_hidden_handler(job);
    skip_bad_call(job);
}
