#include "signature/replay.h"

#include "base/json_tree.h"
#include "model/dump.h"
#include "signature/normalise.h"
#include "signature/sure_frames.h"

// What may have held for a crash, besides its dialect.
enum { WALKED = 1, SYSTEM_FOLDERS = 2, SKIPPING_POINTERS = 4, GUESS_COUNT = 8 };

static bool read_id(cm_str text, char *id) {
    if (text.size != CM_SIGNATURE_ID_DIGITS || !cm_str_to_hex(text, &(uint64_t){0}))
        return false;
    memcpy(id, text.data, text.size);
    return true;
}

static bool read_verdict(const cm_json_node *result, cm_arena *arena, cm_verdict *verdict) {
    cm_str reason = cm_json_text_at(result, "failure.reason");
    for (int failure = 1; failure < CM_FAILURE_COUNT; failure++)
        if (cm_str_is(reason, cm_failure_name((cm_failure)failure)))
            verdict->failure = (cm_failure)failure;
    const cm_json_node *signature = cm_json_at(result, "signature");
    cm_str *names = CM_ARENA_NEW(arena, cm_str, signature->count);
    for (size_t i = 0; i < signature->count; i++)
        names[i] = signature->items[i].text;
    verdict->names = names;
    verdict->name_count = CM_MIN(signature->count, CM_MAX_SIGNATURE_DEPTH);
    verdict->provisional = cm_json_true_at(result, "provisional");
    return verdict->failure ||
           (read_id(cm_json_text_at(result, "signature_id"), verdict->signature_id) &&
            read_id(cm_json_text_at(result, "family_id"), verdict->family_id));
}

static int32_t image_named(cm_crash *crash, const cm_json_node *listed, cm_str name,
                           cm_arena *arena) {
    for (size_t i = crash->image_count; i--;)
        if (cm_str_equal(crash->images[i].name, name))
            return (int32_t)i;
    cm_image *image = &crash->images[crash->image_count];
    *image = (cm_image){.path = name, .name = name, .symbols = CM_ARENA_NEW(arena, cm_symbols, 1)};
    for (size_t i = listed->count; i--;) {
        if (!cm_str_equal(cm_json_text_at(&listed->items[i], "name"), name))
            continue;
        image->id = cm_json_text_at(&listed->items[i], "id");
        for (int state = 0; state < CM_SYMBOLS_AWAITED; state++)
            if (cm_str_is(cm_json_text_at(&listed->items[i], "symbols"),
                          cm_symbols_state_name((cm_symbols_state)state)))
                image->symbols->state = (cm_symbols_state)state;
    }
    return (int32_t)crash->image_count++;
}

static cm_location location_of(const cm_json_node *call) {
    uint64_t line = 0;
    cm_json_number_at(call, "line", &line);
    return (cm_location){cm_json_text_at(call, "function"), cm_json_text_at(call, "file"),
                         (uint32_t)line};
}

static void read_frames(const cm_json_node *calls, const cm_json_node *images, cm_arena *arena,
                        cm_crash *crash) {
    size_t most = CM_MIN(calls->count, CM_MAX_FRAMES);
    cm_location *locations = CM_ARENA_NEW(arena, cm_location, calls->count);
    cm_thread *thread = crash->threads = CM_ARENA_NEW(arena, cm_thread, 1);
    crash->thread_count = 1;
    crash->images = CM_ARENA_NEW(arena, cm_image, most);
    thread->frames = CM_ARENA_NEW(arena, cm_frame, most);
    thread->chains = CM_ARENA_NEW(arena, cm_inline_chain, most);
    for (uint32_t i = 0, first = 0; i < calls->count && thread->frame_count < most; i++) {
        const cm_json_node *call = &calls->items[i], *image = cm_json_at(call, "image");
        locations[i] = location_of(call);
        if (cm_json_true_at(call, "inline") && i + 1 < calls->count)
            continue;
        thread->frames[thread->frame_count] = (cm_frame){
            .image = image->type ? image_named(crash, images, image->text, arena) : CM_NO_IMAGE,
            .trust = (uint8_t)cm_trust_parse(cm_json_text_at(call, "trust"))};
        thread->chains[thread->frame_count++] = (cm_inline_chain){
            &locations[first], locations[i].function.size ? i + 1 - first : 0, false,
            .handler_entry = (uint8_t)cm_handler_entry_by_name(locations[i].function)};
        first = i + 1;
    }
}

bool cm_replay_read(cm_json *json, cm_str bytes, cm_arena *arena, cm_replay *replay,
                    cm_error *err) {
    static const char *const unwanted[] = {"tags", "call_chain", NULL};
    const cm_json_node *result = cm_json_tree_read(json, bytes, unwanted, arena, err);
    if (!result)
        return false;
    *replay = (cm_replay){.crash = {.origin = {.id = cm_json_text_at(result, "id"),
                                               .project = cm_json_text_at(result, "project")},
                                    .reason = cm_json_text_at(result, "reason")},
                          .rules = cm_json_text_at(result, "rules"),
                          .lacked_rules = cm_str_starts(cm_json_text_at(result, "failure.message"),
                                                        "no unwind rules")};
    cm_str schema = cm_json_text_at(result, "schema");
    if (cm_json_at(result, "error.code")->type || cm_str_starts(schema, "crashmill.profile"))
        return cm_fail(err, CM_NO_CRASH, "it is a refusal or a profile");
    if (!cm_str_is(schema, "crashmill.result/1"))
        return cm_fail(err, CM_UNSUPPORTED,
                       "not a result: expected what 'crashmill symbolicate --json' prints");
    if (!read_verdict(result, arena, &replay->verdict))
        return cm_fail(err, CM_MALFORMED, "the result has neither a signature nor a failure");
    const cm_json_node *threads = cm_json_at(result, "threads");
    for (size_t i = 0; i < threads->count && !replay->crash.thread_count; i++)
        if (cm_json_true_at(&threads->items[i], "crashed"))
            read_frames(cm_json_at(&threads->items[i], "frames"), cm_json_at(result, "images"),
                        arena, &replay->crash);
    return true;
}

cm_verdict cm_replay_sign(const cm_replay *replay, cm_signer *signer, const cm_rules *rules,
                          cm_arena *arena) {
    const cm_crash *crash = &replay->crash;
    return cm_sign_sure_frames(signer, cm_rules_for_project(rules, crash->origin.project), crash,
                               arena);
}

static bool is_in_signature(const cm_verdict *verdict, cm_str function) {
    CM_SCOPED(cm_buf) name = {0};
    cm_buf_add_char(&name, '!');
    cm_normalise(function, &name);
    const char *qualified = cm_buf_cstr(&name);
    for (size_t i = 0; i < verdict->name_count; i++)
        if (cm_str_is(verdict->names[i], qualified + 1) ||
            cm_str_ends(verdict->names[i], qualified))
            return true;
    return false;
}

// An image that gave the signature no name may have lain in a folder of the system's.
static void guess_system_folders(cm_replay *replay, cm_arena *arena) {
    const cm_thread *thread = replay->crash.threads;
    cm_image *images = replay->crash.images;
    for (size_t i = 0; i < replay->crash.image_count; i++) {
        CM_SCOPED(cm_buf) path = {0};
        cm_buf_add(&path, "/system/lib/");
        cm_buf_add_str(&path, images[i].name);
        images[i].path = cm_arena_copy(arena, cm_buf_str(&path));
    }
    for (size_t i = 0; i < thread->frame_count; i++) {
        int32_t image = thread->frames[i].image;
        for (uint32_t depth = 0; image != CM_NO_IMAGE && depth < thread->chains[i].depth; depth++)
            if (replay->verdict.failure ||
                is_in_signature(&replay->verdict, thread->chains[i].locations[depth].function))
                images[image].path = images[image].name;
    }
}

static void suppose(cm_replay *replay, unsigned guesses, cm_arena *arena) {
    static struct cm_dump some_dump; // The signer asks only whether there is one.
    cm_crash *crash = &replay->crash;
    crash->dump = guesses & WALKED ? &some_dump : NULL;
    for (size_t i = 0; i < crash->image_count; i++)
        crash->images[i].path = crash->images[i].name;
    if (guesses & SYSTEM_FOLDERS)
        guess_system_folders(replay, arena);
    bool may_lack_rules = replay->lacked_rules || replay->verdict.provisional;
    for (size_t i = 0; i < crash->threads->frame_count; i++) {
        cm_frame *frame = &crash->threads->frames[i];
        frame->walked =
            (guesses & SKIPPING_POINTERS && frame->trust == CM_TRUST_FP ? CM_WALKED_MAY_SKIP : 0) |
            (may_lack_rules && frame->image != CM_NO_IMAGE ? CM_WALKED_LACKS_RULES : 0);
    }
}

bool cm_replay_fit(cm_replay *replay, cm_signer *signer, const cm_rules *rules, cm_arena *arena) {
    cm_crash *crash = &replay->crash;
    if (!crash->thread_count || !crash->threads->frame_count)
        return replay->verdict.failure == CM_FAILURE_NO_FRAMES;
    unsigned plainest = crash->threads->frames->trust == CM_TRUST_CONTEXT ? WALKED : 0;
    for (unsigned guesses = 0; guesses < GUESS_COUNT; guesses++) {
        suppose(replay, guesses ^ plainest, arena);
        for (int dialect = 0; dialect < CM_DIALECT_COUNT; dialect++) {
            crash->dialect = (cm_dialect)dialect;
            cm_verdict verdict = cm_replay_sign(replay, signer, rules, arena);
            if (verdict.failure == replay->verdict.failure &&
                (verdict.failure || !strcmp(verdict.signature_id, replay->verdict.signature_id)))
                return true;
        }
    }
    suppose(replay, plainest, arena);
    crash->dialect = CM_DIALECT_PLAIN;
    return false;
}
