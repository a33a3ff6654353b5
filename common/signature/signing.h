// One run of the signer, as its steps share it.
#pragma once

#include "signature/calls.h"

typedef struct {
    const cm_project_rules *rules;
    const cm_crash *crash;
    const cm_thread *thread;
    cm_call *calls;
    size_t count;
    size_t start, end;    // The calls between the crash handler and what started the thread.
    const cm_glob *entry; // Set where the last of those is an entry point that stays.
    bool reached_entry;
    size_t first_doubt; // The position of the first call that late symbols may change.
    size_t maybe_fault; // Where the fault is if the calls above are a crash handler, or 0.
} cm_signing;

/** The rule of the crash's dialect that fits the call, or NULL. */
static inline const cm_glob *cm_signing_match_dialect(const cm_signing *job, cm_rule_kind kind,
                                                      size_t position) {
    cm_dialect dialect = cm_dialect_of_rules(job->crash);
    return dialect == CM_DIALECT_PLAIN
               ? NULL
               : cm_rules_match(&job->rules->dialects[dialect], kind, &job->calls[position].target);
}

/** Any rule that fits the call, or NULL. None fits a guess. */
static inline const cm_glob *cm_signing_match(const cm_signing *job, cm_rule_kind kind,
                                              size_t position) {
    const cm_call *each = &job->calls[position];
    if (each->is_guess)
        return NULL;
    const cm_glob *rule = cm_rules_match(job->rules, kind, &each->target);
    return rule ? rule : cm_signing_match_dialect(job, kind, position);
}

static inline void cm_signing_decide(const cm_signing *job, size_t from, size_t to,
                                     cm_decision decision, const cm_glob *rule) {
    for (size_t at = from; at < to; at++) {
        job->calls[at].decision = (uint8_t)decision;
        job->calls[at].rule = rule;
    }
}
