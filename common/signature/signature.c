#include "signature/signature.h"

#include <openssl/evp.h>

#include "base/buf.h"
#include "base/string_set.h"
#include "signature/normalise.h"
#include "signature/recursion.h"

enum {
    TRUSTED_FRAMES = 4,
    MOST_CALLS = 4096,
    MOST_REMEMBERED_IMAGES = 64 * 1024,
    MOST_REMEMBERED_NAMES = 32 * 1024
};

// A frame, or a call that was inlined into one.
typedef struct {
    cm_subject subject;
    uint32_t frame;
    bool is_system, enters_handler, is_guess, is_unmapped;
    bool awaits_symbols; // Its image has an id and no mapping.
} call;

struct cm_signer {
    EVP_MD *sha1;
    EVP_MD_CTX *digest;
    cm_buf text;
    cm_arena scratch;
    cm_intmap system_images; // One more than the answer, by a hash of the rules and the path.
    cm_intmap normalised;    // A number in `names`, by the hash of a function.
    cm_string_set names;
    CM_VEC(call) calls;
    CM_VEC(cm_counted_frame) counted;
};

typedef struct {
    cm_signer *signer;
    const cm_project_rules *rules;
    const cm_crash *crash;
    const call *calls;
    size_t start, end;
    bool reached_entry, ends_in_entry;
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
    cm_arena_deinit(&signer->scratch);
    cm_intmap_deinit(&signer->system_images);
    cm_intmap_deinit(&signer->normalised);
    cm_string_set_deinit(&signer->names);
    free(signer->calls.items);
    free(signer->counted.items);
    free(signer);
}

static cm_subject subject_of_image(cm_arena *arena, const cm_image *image) {
    cm_str path = cm_arena_copy(arena, image->path);
    for (char *at = (char *)path.data; at < path.data + path.size; at++)
        *at = (char)(*at == '\\' ? '/' : cm_lower(*at));
    cm_str name = cm_str_base_name(path);
    return (cm_subject){.image_path = path, .image_name = name, .image_stem = cm_image_stem(name)};
}

bool cm_signer_is_system(cm_signer *signer, const cm_project_rules *rules, const cm_image *image) {
    if (signer->system_images.count > MOST_REMEMBERED_IMAGES)
        cm_intmap_clear(&signer->system_images);
    uint32_t *answer =
        cm_intmap_at(&signer->system_images, cm_hash64(image->path, (uintptr_t)rules));
    if (!*answer) {
        CM_SCOPED(cm_arena) arena = {0};
        cm_subject subject = subject_of_image(&arena, image);
        *answer = 1 + cm_rules_match(rules, CM_RULE_SYSTEM_IMAGE, &subject);
    }
    return *answer - 1;
}

uint64_t cm_signer_view_of_folder(cm_signer *signer, const cm_project_rules *rules,
                                  const cm_image *image) {
    bool names_folders = rules->names_folders || (rules->outer && rules->outer->names_folders);
    return names_folders ? cm_hash64(image->path, 0) : cm_signer_is_system(signer, rules, image);
}

static cm_str normalised(cm_signer *signer, cm_str function) {
    uint32_t *number = cm_intmap_at(&signer->normalised, cm_hash64(function, 0));
    if (!*number) {
        signer->text.size = 0;
        cm_normalise(function, &signer->text);
        *number = cm_string_set_add(&signer->names, cm_buf_str(&signer->text));
    }
    return cm_string_set_get(&signer->names, *number);
}

// Whose rules hold for the crash.
static cm_dialect dialect_of(const cm_crash *crash) {
    return crash->dialect == CM_DIALECT_TRACER ? CM_DIALECT_TOOL : crash->dialect;
}

// A tool that knows a frame's source may not name its library, and may show a trampoline in words.
static void judge_printed_call(const cm_project_rules *tool, const cm_location *location,
                               call *each) {
    cm_subject source = {.name = location->file};
    each->enters_handler |= cm_str_is(location->function, "<signal handler called>");
    each->is_system |=
        cm_rules_match(tool, CM_RULE_SYSTEM_SOURCE, &source) ||
        (!location->line && cm_rules_match(tool, CM_RULE_SYSTEM_FUNCTION, &each->subject));
    source.name = location->function;
    each->is_system |= cm_rules_match(tool, CM_RULE_SYSTEM_SOURCE, &source);
}

static void list_calls(cm_signer *signer, const cm_project_rules *rules, const cm_crash *crash) {
    const cm_thread *thread = &crash->threads[crash->crashed];
    const cm_project_rules *tool =
        dialect_of(crash) == CM_DIALECT_TOOL ? &rules->dialects[CM_DIALECT_TOOL] : NULL;
    cm_subject *subjects = CM_ARENA_NEW(&signer->scratch, cm_subject, crash->image_count);
    for (uint32_t i = 0; i < thread->frame_count && signer->calls.count < MOST_CALLS; i++) {
        const cm_image *image = cm_frame_image(crash, &thread->frames[i]);
        const cm_chain *chain = &thread->chains[i];
        call each = {.frame = i,
                     .enters_handler = chain->handler_entry != CM_ENTRY_NONE,
                     .is_guess = i > 0 && thread->frames[i].trust == CM_TRUST_SCAN,
                     .is_unmapped = !image && !chain->depth};
        if (image) {
            cm_subject *known = &subjects[thread->frames[i].image];
            if (!known->image_path.data)
                *known = subject_of_image(&signer->scratch, image);
            each.subject = *known;
            each.is_system = cm_signer_is_system(signer, rules, image) ||
                             (tool && cm_rules_match(tool, CM_RULE_SYSTEM_IMAGE, known));
            each.awaits_symbols = image->id.size && image->symbols->state != CM_SYMBOLS_FOUND;
        }
        if (!chain->depth)
            CM_VEC_PUSH(&signer->calls, each);
        for (uint32_t depth = 0; depth < chain->depth; depth++) {
            each.subject.name = normalised(signer, chain->locations[depth].function);
            CM_VEC_PUSH(&signer->calls, each);
            if (tool)
                judge_printed_call(tool, &chain->locations[depth], &CM_VEC_LAST(&signer->calls));
        }
    }
}

static bool fits_dialect(const signing *job, cm_rule_kind kind, size_t position) {
    cm_dialect dialect = dialect_of(job->crash);
    return dialect != CM_DIALECT_PLAIN &&
           cm_rules_match(&job->rules->dialects[dialect], kind, &job->calls[position].subject);
}

static bool matches(const signing *job, cm_rule_kind kind, size_t position) {
    const call *each = &job->calls[position];
    return !each->is_guess &&
           (cm_rules_match(job->rules, kind, &each->subject) || fits_dialect(job, kind, position));
}

static void find_start(signing *job) {
    size_t at = 0;
    while (at < job->end && (!job->calls[at].enters_handler || job->calls[at].is_guess))
        at++;
    for (size_t i = at; i < job->end && job->calls[i].frame == job->calls[at].frame; i++)
        job->start = i + 1;
    for (at = job->start; at < job->end && !matches(job, CM_RULE_START_AFTER, at);)
        at++;
    while (at < job->end && matches(job, CM_RULE_START_AFTER, at))
        job->start = ++at;
}

static void find_end(signing *job) {
    size_t count = job->end, stop = job->start;
    while (stop < count && !matches(job, CM_RULE_STOP, stop))
        stop++;
    for (size_t at = job->start; at < stop; at++) {
        // A function that `main` called starts no thread, whatever its name.
        if ((matches(job, CM_RULE_STARTER, at) ||
             (stop == count && matches(job, CM_RULE_PLAIN_STARTER, at))) &&
            !matches(job, CM_RULE_KEEP, at)) {
            job->end = at;
            job->reached_entry = true;
            return;
        }
    }
    job->ends_in_entry = stop < count;
    job->end = job->ends_in_entry ? stop + 1 : count;
    job->reached_entry = job->ends_in_entry || (count && job->calls[count - 1].is_system &&
                                                !job->calls[count - 1].is_guess);
    // A kernel without an unwinder can only guess, but its trace is whole once it shows the way in.
    job->reached_entry |= count && fits_dialect(job, CM_RULE_STARTER, count - 1);
    job->reached_entry |= job->crash->dialect == CM_DIALECT_TRACER;
}

static bool unmapped_is_noise(const cm_project_rules *rules) {
    return rules->unmapped_is_noise || (rules->outer && rules->outer->unmapped_is_noise);
}

static void drop_noise(signing *job, bool system_counts) {
    cm_signer *signer = job->signer;
    signer->counted.count = 0;
    job->first_doubt = SIZE_MAX;
    for (size_t at = job->start; at < job->end; at++) {
        const call *each = &job->calls[at];
        bool is_kept = (job->ends_in_entry && at + 1 == job->end) || matches(job, CM_RULE_KEEP, at);
        if (!is_kept && (each->is_guess || (each->is_system && !system_counts) ||
                         (each->is_unmapped && unmapped_is_noise(job->rules))))
            continue;
        bool is_noise = !is_kept && matches(job, CM_RULE_NOISE, at);
        if (each->awaits_symbols && (!is_noise || each->subject.name.size))
            job->first_doubt = CM_MIN(job->first_doubt, at);
        uint64_t identity = cm_hash64(each->subject.name, cm_hash64(each->subject.image_name, 0));
        if (!is_noise)
            CM_VEC_PUSH(&signer->counted, (cm_counted_frame){&each->subject, identity, at});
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
        const call *each = &job->calls[below];
        for (size_t owner = 0; each->awaits_symbols && each->is_system && owner < CM_COUNT(owners);
             owner++) {
            cm_str stem = each->subject.image_stem;
            if (cm_str_eat(&stem, owners[owner]) &&
                (!stem.size || cm_str_ends(cm_str_of(owners[owner]), "-")))
                job->first_doubt = CM_MIN(job->first_doubt, below);
        }
    }
}

// Leaves only the resolved frames in `counted`.
static cm_verdict judge(signing *job) {
    cm_signer *signer = job->signer;
    const cm_thread *thread = &job->crash->threads[job->crash->crashed];
    size_t kept = 0;
    for (size_t i = 0; i < signer->counted.count; i++) {
        const call *each = &job->calls[signer->counted.items[i].position];
        if (each->subject.name.size)
            signer->counted.items[kept++] = signer->counted.items[i];
        else if (i < TRUSTED_FRAMES)
            return (cm_verdict){.failure =
                                    cm_failure_of_frame(job->crash, &thread->frames[each->frame]),
                                .failed_frame = each->frame};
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
    const cm_subject *subject = frames[index].subject;
    bool is_qualified = matches(job, CM_RULE_QUALIFY, frames[index].position);
    for (size_t i = 0; i < count; i++)
        is_qualified |= frames[i].identity != frames[index].identity &&
                        cm_str_equal(frames[i].subject->name, subject->name);
    cm_buf *text = &job->signer->text;
    text->size = 0;
    if (is_qualified && subject->image_stem.size) {
        cm_buf_add_str(text, cm_str_clip(subject->image_stem, CM_MAX_NAME_BYTES));
        cm_buf_add_char(text, '!');
    }
    cm_buf_add_str(text, subject->name);
    return cm_arena_copy(arena, cm_buf_str(text));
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
    size_t last_position = cycle || count < depth ? job->end : frames[depth - 1].position;
    verdict->provisional = job->first_doubt <= last_position;
    verdict->failed_frame = verdict->provisional ? job->calls[job->first_doubt].frame : 0;

    verdict->name_count = count = CM_MIN(count, depth);
    cm_str *names = CM_ARENA_NEW(arena, cm_str, count);
    for (size_t i = 0; i < count; i++)
        names[i] = frames[i].subject->name;
    hash_names(job->signer, names, CM_MIN(count, family_depth), verdict->family_id);
    for (size_t i = 0; i < count; i++)
        names[i] = name_in_signature(job, i, count, arena);
    hash_names(job->signer, names, count, verdict->signature_id);
    verdict->names = names;
}

cm_verdict cm_sign(cm_signer *signer, const cm_project_rules *rules, const cm_crash *crash,
                   cm_arena *arena) {
    if (!crash->thread_count || !crash->threads[crash->crashed].frame_count)
        return (cm_verdict){.failure = CM_FAILURE_NO_FRAMES};
    cm_arena_reset(&signer->scratch);
    if (signer->normalised.count > MOST_REMEMBERED_NAMES) {
        cm_intmap_clear(&signer->normalised);
        cm_string_set_deinit(&signer->names);
    }
    signer->calls.count = 0;
    list_calls(signer, rules, crash);
    signing job = {.signer = signer,
                   .rules = rules,
                   .crash = crash,
                   .calls = signer->calls.items,
                   .end = signer->calls.count};
    find_start(&job);
    find_end(&job);
    drop_noise(&job, false);
    if (signer->counted.count <= job.ends_in_entry)
        drop_noise(&job, true);
    doubt_hidden_trampoline(&job);
    cm_verdict verdict = judge(&job);
    if (verdict.failure == CM_FAILURE_NONE)
        name_group(&job, &verdict, arena);
    return verdict;
}
