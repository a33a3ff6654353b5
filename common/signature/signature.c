#include "signature/signature.h"

// These plain calls spare OpenSSL's start-up. The hash only names a group, so no policy applies.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "signature/blame.h"
#include "signature/bounds.h"

enum { TRUSTED_FRAMES = 4 };

struct cm_signer {
    cm_buf text;
    cm_call_list list;
    CM_VEC(cm_counted_frame) counted;
};

cm_signer *cm_signer_create(void) { return cm_alloc(1, sizeof(cm_signer)); }

void cm_signer_destroy(cm_signer *signer) {
    if (!signer)
        return;
    cm_buf_deinit(&signer->text);
    cm_call_list_deinit(&signer->list);
    free(signer->counted.items);
    free(signer);
}

bool cm_signer_is_system(cm_signer *signer, const cm_project_rules *rules, const cm_image *image) {
    cm_owner owner = cm_call_list_owner(&signer->list, rules, image);
    return owner == CM_OWNER_DISTRIBUTION ? image->symbols->state != CM_SYMBOLS_FOUND
                                          : owner != CM_OWNER_APP;
}

void cm_signer_set_owners(cm_signer *signer, const cm_project_rules *rules, cm_crash *crash) {
    cm_call_list_set_owners(&signer->list, rules, crash);
    cm_mark_interrupted_frames(crash);
}

static bool unmapped_is_noise(const cm_project_rules *rules) {
    return rules->unmapped_is_noise || (rules->outer && rules->outer->unmapped_is_noise);
}

static cm_decision decide_noise(const cm_signing *job, size_t at, bool system_counts,
                                const cm_glob **rule) {
    const cm_call *each = &job->calls[at];
    *rule = job->entry && at + 1 == job->end ? job->entry : cm_signing_match(job, CM_RULE_KEEP, at);
    if (*rule)
        return CM_DECISION_COUNTS;
    if (each->is_guess)
        return CM_DECISION_GUESS;
    if (!system_counts && (*rule = each->system_rule))
        return CM_DECISION_SYSTEM;
    if (each->is_unmapped && unmapped_is_noise(job->rules))
        return CM_DECISION_UNMAPPED;
    return (*rule = cm_signing_match(job, CM_RULE_NOISE, at)) ? CM_DECISION_NOISE
                                                              : CM_DECISION_COUNTS;
}

// With its symbols, a library in a distribution's folder would count, as it may be the team's own.
static bool may_change(const cm_call *call) {
    if (!call->awaits_symbols)
        return false;
    if (call->decision == CM_DECISION_SYSTEM)
        return call->system_rule->kind == CM_RULE_DISTRIBUTION_FOLDER;
    return call->decision == CM_DECISION_COUNTS ||
           (call->decision == CM_DECISION_NOISE && call->location);
}

static void drop_noise(cm_signer *signer, const cm_signing *job, bool system_counts) {
    signer->counted.count = 0;
    for (size_t at = job->start; at < job->end; at++) {
        cm_call *each = &job->calls[at];
        each->decision = (uint8_t)decide_noise(job, at, system_counts, &each->rule);
        if (each->decision == CM_DECISION_COUNTS)
            CM_VEC_PUSH(&signer->counted, (cm_counted_frame){&each->target, each->identity, at});
    }
}

// Under an event loop, the entry point says nothing about a crash. Under `strlen`, it does.
static bool needs_system_frames(const cm_signer *signer, const cm_signing *job) {
    if (signer->counted.count != 1 || !job->entry)
        return !signer->counted.count;
    for (size_t at = job->start; at < job->end; at++)
        if (job->calls[at].system_rule && cm_signing_match(job, CM_RULE_EVENT_LOOP, at))
            return true;
    return false;
}

// Leaves only the resolved frames in `counted`.
static cm_verdict check_trust(cm_signer *signer, const cm_signing *job) {
    size_t kept = 0;
    for (size_t i = 0; i < signer->counted.count; i++) {
        cm_call *each = &job->calls[signer->counted.items[i].position];
        if (each->target.name.size) {
            signer->counted.items[kept++] = signer->counted.items[i];
        } else if (i < TRUSTED_FRAMES) {
            each->decision = CM_DECISION_UNTRUSTED;
            return (cm_verdict){
                .failure = cm_failure_of_frame(job->crash, &job->thread->frames[each->frame]),
                .failed_frame = each->frame};
        } else {
            each->decision = CM_DECISION_SKIPPED;
        }
    }
    signer->counted.count = kept;
    return (cm_verdict){.failure = kept == 0 ? CM_FAILURE_ONLY_NOISE
                                   : kept < TRUSTED_FRAMES && !job->reached_entry
                                       ? CM_FAILURE_TOO_FEW_FRAMES
                                       : CM_FAILURE_NONE};
}

static void hash_text(cm_signer *signer, char *id) {
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA_CTX state;
    SHA1_Init(&state);
    SHA1_Update(&state, signer->text.data, signer->text.size);
    SHA1_Final(digest, &state);
    cm_hex_encode(digest, CM_SIGNATURE_ID_DIGITS / 2, id);
}

static cm_str name_in_signature(cm_signer *signer, const cm_signing *job, size_t index,
                                size_t count, cm_arena *arena) {
    const cm_counted_frame *frames = signer->counted.items;
    const cm_match_target *target = frames[index].target;
    bool is_qualified = cm_signing_match(job, CM_RULE_QUALIFY, frames[index].position) != NULL;
    for (size_t i = 0; i < count; i++)
        is_qualified |= frames[i].identity != frames[index].identity &&
                        cm_str_equal(frames[i].target->name, target->name);
    cm_buf *text = &signer->text;
    text->size = 0;
    if (is_qualified && target->image_stem.size) {
        cm_buf_add_str(text, cm_str_clip(target->image_stem, CM_MAX_NAME_BYTES));
        cm_buf_add_char(text, '!');
    }
    cm_buf_add_str(text, target->name);
    return cm_arena_copy(arena, cm_buf_str(text));
}

// The first `count` of the counted frames have outlasted the folding, and the others have not.
static void note_places(const cm_signer *signer, const cm_signing *job, size_t count, size_t depth,
                        cm_decision of_others) {
    for (size_t i = 0; i < count; i++) {
        cm_call *each = &job->calls[signer->counted.items[i].position];
        each->decision = i < depth ? CM_DECISION_SIGNED : CM_DECISION_TOO_DEEP;
        each->place = (uint8_t)(i < depth ? i + 1 : 0);
    }
    for (size_t at = job->start; at < job->end; at++)
        if (job->calls[at].decision == CM_DECISION_COUNTS)
            cm_signing_decide(job, at, at + 1, of_others, NULL);
}

static void name_family(cm_signer *signer, const cm_signing *job, cm_blame blame,
                        cm_verdict *verdict) {
    const cm_call *call = &job->calls[blame.culprit];
    verdict->culprit = (cm_culprit){*call->location, .frame = call->frame,
                                    .is_reported = job->thread->chains[call->frame].is_reported};
    cm_culprit_set_image(&verdict->culprit, job->crash);
    if (job->crash->kind != CM_KIND_CRASH)
        cm_buf_printf(&signer->text, "\n%s", cm_kind_name(job->crash->kind));
    hash_text(signer, verdict->family_id);
}

static void name_signature(cm_signer *signer, const cm_signing *job, size_t count,
                           cm_verdict *verdict, cm_arena *arena) {
    cm_str *names = CM_ARENA_NEW(arena, cm_str, count);
    for (size_t i = 0; i < count; i++)
        names[i] = name_in_signature(signer, job, i, count, arena);
    signer->text.size = 0;
    for (size_t i = 0; i < count; i++) {
        cm_buf_add(&signer->text, i ? "|" : "");
        cm_buf_add_str(&signer->text, names[i]);
    }
    hash_text(signer, verdict->signature_id);
    verdict->names = names;
    verdict->name_count = count;
}

static void name_group(cm_signer *signer, const cm_signing *job, cm_verdict *verdict,
                       cm_arena *arena) {
    size_t depth = job->rules->depth ? job->rules->depth : job->rules->outer->depth;
    cm_counted_frame *frames = signer->counted.items;
    size_t count = signer->counted.count;
    size_t cycle =
        cm_crash_overflowed_stack(job->crash) ? cm_keep_innermost_cycle(frames, count) : 0;
    signer->text.size = 0;
    cm_blame blame = cycle ? cm_blame_cycle(job, frames, cycle, &signer->text)
                           : cm_blame_fault(job, &signer->text);
    name_family(signer, job, blame, verdict);

    count = cycle ? cycle : cm_fold_repeats(frames, count);
    note_places(signer, job, count, depth, cycle ? CM_DECISION_OUTSIDE_CYCLE : CM_DECISION_REPEAT);
    name_signature(signer, job, CM_MIN(count, depth), verdict, arena);

    size_t last_used = count < depth ? job->end : frames[depth - 1].position;
    verdict->provisional = job->first_doubt <= CM_MAX(last_used, blame.last_seen);
    verdict->failed_frame = verdict->provisional ? job->calls[job->first_doubt].frame : 0;
}

cm_verdict cm_sign(cm_signer *signer, const cm_project_rules *rules, const cm_crash *crash,
                   cm_arena *arena) {
    cm_call_list_fill(&signer->list, rules, crash);
    if (!signer->list.calls.count)
        return (cm_verdict){.failure = CM_FAILURE_NO_FRAMES};
    cm_signing job = {.rules = rules,
                      .crash = crash,
                      .thread = &crash->threads[crash->crashed],
                      .calls = signer->list.calls.items,
                      .count = signer->list.calls.count,
                      .end = signer->list.calls.count,
                      .first_doubt = SIZE_MAX};
    cm_signing_find_bounds(&job);
    drop_noise(signer, &job, false);
    if (needs_system_frames(signer, &job))
        drop_noise(signer, &job, true);
    for (size_t at = job.start; at < CM_MIN(job.end, job.first_doubt); at++)
        job.first_doubt = may_change(&job.calls[at]) ? at : job.first_doubt;
    cm_verdict verdict = check_trust(signer, &job);
    if (verdict.failure == CM_FAILURE_NONE)
        name_group(signer, &job, &verdict, arena);
    return verdict;
}

cm_decisions cm_signer_decisions(const cm_signer *signer, cm_arena *arena) {
    cm_call *calls = CM_ARENA_COPY_VEC(arena, &signer->list.calls);
    for (size_t i = 0; i < signer->list.calls.count; i++)
        calls[i].target = (cm_match_target){.name = cm_arena_copy(arena, calls[i].target.name)};
    return (cm_decisions){calls, signer->list.calls.count, SIZE_MAX};
}
