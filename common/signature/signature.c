#include "signature/signature.h"

#include <openssl/evp.h>

#include "signature/recursion.h"

enum { TRUSTED_FRAMES = 4 };

struct cm_signer {
    EVP_MD *sha1;
    EVP_MD_CTX *digest;
    cm_buf text;
    cm_call_list list;
    CM_VEC(cm_counted_frame) counted;
};

typedef struct {
    cm_signer *signer;
    const cm_project_rules *rules;
    const cm_crash *crash;
    cm_call *calls;
    size_t start, end;
    const cm_glob *entry; // Set where the last call is an entry point that stays.
    bool reached_entry;
    size_t first_doubt; // The position of the first call that late symbols may change.
} signing;

cm_signer *cm_signer_create(void) {
    cm_signer *signer = cm_alloc(1, sizeof *signer);
    // The hash only names a group, so it is allowed where SHA-1 is otherwise banned.
    signer->sha1 = EVP_MD_fetch(NULL, "SHA1", "-fips");
    signer->digest = EVP_MD_CTX_new();
    if (!signer->sha1 || !signer->digest)
        abort();
    return signer;
}

void cm_signer_destroy(cm_signer *signer) {
    if (!signer)
        return;
    EVP_MD_free(signer->sha1);
    EVP_MD_CTX_free(signer->digest);
    cm_buf_deinit(&signer->text);
    cm_call_list_deinit(&signer->list);
    free(signer->counted.items);
    free(signer);
}

bool cm_signer_is_system(cm_signer *signer, const cm_project_rules *rules, const cm_image *image) {
    return cm_call_list_system_rule(&signer->list, rules, image) != NULL;
}

void cm_signer_set_owners(cm_signer *signer, const cm_project_rules *rules, cm_crash *crash) {
    cm_call_list_set_owners(&signer->list, rules, crash);
}

static const cm_glob *fits_dialect(const signing *job, cm_rule_kind kind, size_t position) {
    cm_dialect dialect = cm_dialect_of_rules(job->crash);
    return dialect == CM_DIALECT_PLAIN
               ? NULL
               : cm_rules_match(&job->rules->dialects[dialect], kind, &job->calls[position].target);
}

static const cm_glob *matches(const signing *job, cm_rule_kind kind, size_t position) {
    const cm_call *each = &job->calls[position];
    if (each->is_guess)
        return NULL;
    const cm_glob *rule = cm_rules_match(job->rules, kind, &each->target);
    return rule ? rule : fits_dialect(job, kind, position);
}

static void decide(const signing *job, size_t from, size_t to, cm_decision decision,
                   const cm_glob *rule) {
    for (size_t at = from; at < to; at++) {
        job->calls[at].decision = (uint8_t)decision;
        job->calls[at].rule = rule;
    }
}

static void find_start(signing *job) {
    size_t at = 0;
    while (at < job->end && (!job->calls[at].enters_handler || job->calls[at].is_guess))
        at++;
    for (size_t i = at; i < job->end && job->calls[i].frame == job->calls[at].frame; i++)
        job->start = i + 1;
    decide(job, 0, job->start, CM_DECISION_IN_HANDLER, NULL);
    decide(job, at, job->start, CM_DECISION_ENTERS_HANDLER, NULL);
    for (at = job->start; at < job->end && !matches(job, CM_RULE_START_AFTER, at);)
        at++;
    for (const cm_glob *rule; at < job->end && (rule = matches(job, CM_RULE_START_AFTER, at));) {
        decide(job, job->start, ++at, CM_DECISION_BEFORE_START, rule);
        job->start = at;
    }
}

static void find_end(signing *job) {
    size_t count = job->end, stop = job->start;
    const cm_glob *entry = NULL;
    while (stop < count && !(entry = matches(job, CM_RULE_STOP, stop)))
        stop++;
    for (size_t at = job->start; at < stop; at++) {
        const cm_glob *starter = matches(job, CM_RULE_STARTER, at);
        if (!starter && !entry) // A function that `main` called starts no thread by its name alone.
            starter = matches(job, CM_RULE_PLAIN_STARTER, at);
        if (starter && !matches(job, CM_RULE_KEEP, at)) {
            decide(job, at, at + 1, CM_DECISION_STARTER, starter);
            decide(job, at + 1, count, CM_DECISION_BELOW_ENTRY, starter);
            job->end = at;
            job->reached_entry = true;
            return;
        }
    }
    job->entry = entry;
    job->end = entry ? stop + 1 : count;
    decide(job, job->end, count, CM_DECISION_BELOW_ENTRY, entry);
    job->reached_entry =
        entry || (count && job->calls[count - 1].system_rule && !job->calls[count - 1].is_guess);
    // A kernel without an unwinder can only guess, but its trace is whole once it shows the way in.
    job->reached_entry |= count && fits_dialect(job, CM_RULE_STARTER, count - 1);
    job->reached_entry |= job->crash->dialect == CM_DIALECT_TRACER;
}

static bool unmapped_is_noise(const cm_project_rules *rules) {
    return rules->unmapped_is_noise || (rules->outer && rules->outer->unmapped_is_noise);
}

static cm_decision decide_noise(const signing *job, size_t at, bool system_counts,
                                const cm_glob **rule) {
    const cm_call *each = &job->calls[at];
    *rule = job->entry && at + 1 == job->end ? job->entry : matches(job, CM_RULE_KEEP, at);
    if (*rule)
        return CM_DECISION_COUNTS;
    if (each->is_guess)
        return CM_DECISION_GUESS;
    if (!system_counts && (*rule = each->system_rule))
        return CM_DECISION_SYSTEM;
    if (each->is_unmapped && unmapped_is_noise(job->rules))
        return CM_DECISION_UNMAPPED;
    return (*rule = matches(job, CM_RULE_NOISE, at)) ? CM_DECISION_NOISE : CM_DECISION_COUNTS;
}

static void drop_noise(signing *job, bool system_counts) {
    cm_signer *signer = job->signer;
    signer->counted.count = 0;
    job->first_doubt = SIZE_MAX;
    for (size_t at = job->start; at < job->end; at++) {
        cm_call *each = &job->calls[at];
        each->decision = (uint8_t)decide_noise(job, at, system_counts, &each->rule);
        bool counts = each->decision == CM_DECISION_COUNTS;
        if (each->awaits_symbols &&
            (counts || (each->decision == CM_DECISION_NOISE && each->target.name.size)))
            job->first_doubt = CM_MIN(job->first_doubt, at);
        if (!counts)
            continue;
        CM_VEC_PUSH(&signer->counted, (cm_counted_frame){&each->target, each->identity, at});
    }
}

// Without its symbols, a frame of the C library between two of ours may be a signal trampoline. All
// above it would then be a crash handler.
static void doubt_hidden_trampoline(signing *job) {
    static const char *const owners[] = {
        "libc", "libpthread", "ld-musl-", "libsystem_platform", "linux-vdso", "[vdso]", "ntdll"};
    const cm_counted_frame *frames = job->signer->counted.items;
    for (size_t i = 1; i < job->signer->counted.count && job->start == 0; i++) {
        size_t below = frames[i - 1].position + 1;
        const cm_call *each = &job->calls[below];
        for (size_t owner = 0;
             each->awaits_symbols && each->system_rule && owner < CM_COUNT(owners); owner++) {
            cm_str stem = each->target.image_stem;
            if (cm_str_eat(&stem, owners[owner]) &&
                (!stem.size || cm_str_ends(cm_str_of(owners[owner]), "-")))
                job->first_doubt = CM_MIN(job->first_doubt, below);
        }
    }
}

// Leaves only the resolved frames in `counted`.
static cm_verdict check_trust(signing *job) {
    cm_signer *signer = job->signer;
    const cm_thread *thread = &job->crash->threads[job->crash->crashed];
    size_t kept = 0;
    for (size_t i = 0; i < signer->counted.count; i++) {
        cm_call *each = &job->calls[signer->counted.items[i].position];
        if (each->target.name.size) {
            signer->counted.items[kept++] = signer->counted.items[i];
        } else if (i < TRUSTED_FRAMES) {
            each->decision = CM_DECISION_UNTRUSTED;
            return (cm_verdict){.failure =
                                    cm_failure_of_frame(job->crash, &thread->frames[each->frame]),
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

static void hash_names(cm_signer *signer, const cm_str *names, size_t count, char *id) {
    signer->text.size = 0;
    for (size_t i = 0; i < count; i++) {
        cm_buf_add(&signer->text, i ? "|" : "");
        cm_buf_add_str(&signer->text, names[i]);
    }
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (!EVP_DigestInit_ex(signer->digest, signer->sha1, NULL) ||
        !EVP_DigestUpdate(signer->digest, signer->text.data, signer->text.size) ||
        !EVP_DigestFinal_ex(signer->digest, digest, NULL))
        abort();
    cm_hex_encode(digest, CM_SIGNATURE_ID_DIGITS / 2, id);
}

static cm_str name_in_signature(const signing *job, size_t index, size_t count, cm_arena *arena) {
    const cm_counted_frame *frames = job->signer->counted.items;
    const cm_match_target *target = frames[index].target;
    bool is_qualified = matches(job, CM_RULE_QUALIFY, frames[index].position) != NULL;
    for (size_t i = 0; i < count; i++)
        is_qualified |= frames[i].identity != frames[index].identity &&
                        cm_str_equal(frames[i].target->name, target->name);
    cm_buf *text = &job->signer->text;
    text->size = 0;
    if (is_qualified && target->image_stem.size) {
        cm_buf_add_str(text, cm_str_clip(target->image_stem, CM_MAX_NAME_BYTES));
        cm_buf_add_char(text, '!');
    }
    cm_buf_add_str(text, target->name);
    return cm_arena_copy(arena, cm_buf_str(text));
}

// The first `count` of the counted frames have outlasted the folding, and the others have not.
static void note_places(const signing *job, size_t count, size_t depth, cm_decision of_others) {
    for (size_t i = 0; i < count; i++) {
        cm_call *each = &job->calls[job->signer->counted.items[i].position];
        each->decision = i < depth ? CM_DECISION_SIGNED : CM_DECISION_TOO_DEEP;
        each->place = (uint8_t)(i < depth ? i + 1 : 0);
    }
    for (size_t at = job->start; at < job->end; at++)
        if (job->calls[at].decision == CM_DECISION_COUNTS)
            decide(job, at, at + 1, of_others, NULL);
}

static void name_group(const signing *job, cm_verdict *verdict, cm_arena *arena) {
    const cm_project_rules *rules = job->rules;
    size_t depth = rules->depth ? rules->depth : rules->outer->depth;
    size_t family_depth = rules->family_depth ? rules->family_depth : rules->outer->family_depth;
    cm_counted_frame *frames = job->signer->counted.items;
    size_t count = job->signer->counted.count;
    size_t cycle =
        cm_crash_overflowed_stack(job->crash) ? cm_keep_innermost_cycle(frames, count) : 0;
    count = cycle ? cycle : cm_fold_repeats(frames, count);
    note_places(job, count, depth, cycle ? CM_DECISION_OUTSIDE_CYCLE : CM_DECISION_REPEAT);
    size_t last_position = cycle || count < depth ? job->end : frames[depth - 1].position;
    verdict->provisional = job->first_doubt <= last_position;
    verdict->failed_frame = verdict->provisional ? job->calls[job->first_doubt].frame : 0;

    verdict->name_count = count = CM_MIN(count, depth);
    cm_str *names = CM_ARENA_NEW(arena, cm_str, count);
    for (size_t i = 0; i < count; i++)
        names[i] = frames[i].target->name;
    hash_names(job->signer, names, CM_MIN(count, family_depth), verdict->family_id);
    for (size_t i = 0; i < count; i++)
        names[i] = name_in_signature(job, i, count, arena);
    hash_names(job->signer, names, count, verdict->signature_id);
    verdict->names = names;
    const cm_call *blamed = &job->calls[frames[0].position];
    const cm_inline_chain *chain = &job->crash->threads[job->crash->crashed].chains[blamed->frame];
    verdict->culprit =
        (cm_culprit){*blamed->location, .frame = blamed->frame, .is_reported = chain->is_reported};
    cm_culprit_set_image(&verdict->culprit, job->crash);
}

cm_verdict cm_sign(cm_signer *signer, const cm_project_rules *rules, const cm_crash *crash,
                   cm_arena *arena) {
    cm_call_list_fill(&signer->list, rules, crash);
    if (!signer->list.calls.count)
        return (cm_verdict){.failure = CM_FAILURE_NO_FRAMES};
    signing job = {.signer = signer,
                   .rules = rules,
                   .crash = crash,
                   .calls = signer->list.calls.items,
                   .end = signer->list.calls.count};
    find_start(&job);
    find_end(&job);
    drop_noise(&job, false);
    if (signer->counted.count <= (job.entry != NULL))
        drop_noise(&job, true);
    doubt_hidden_trampoline(&job);
    cm_verdict verdict = check_trust(&job);
    if (verdict.failure == CM_FAILURE_NONE)
        name_group(&job, &verdict, arena);
    return verdict;
}

cm_decisions cm_signer_decisions(const cm_signer *signer, cm_arena *arena) {
    cm_call *calls = CM_ARENA_COPY_VEC(arena, &signer->list.calls);
    for (size_t i = 0; i < signer->list.calls.count; i++)
        calls[i].target = (cm_match_target){.name = cm_arena_copy(arena, calls[i].target.name)};
    return (cm_decisions){calls, signer->list.calls.count, SIZE_MAX};
}
