#include "pipeline/pipeline.h"

#include <stdio.h>

#include "base/text.h"
#include "mask/text.h"
#include "pipeline/client_stacks.h"
#include "pipeline/threads.h"
#include "pipeline/user_hash.h"
#include "pipeline/walks.h"
#include "profile/result.h"
#include "report/report.h"
#include "resolve/image_lookup.h"
#include "resolve/shared_blobs.h"
#include "result/writer.h"
#include "signature/fingerprint.h"
#include "signature/unresolved.h"

// Small messages may inflate to large reports, so a batch is worked in parts of bounded size.
enum { MOST_BYTES_AT_ONCE = 16 << 20, MOST_FRAMES_AT_ONCE = 64 * 1024 };
// A part is rendered a few reports at a time, so that their text stays in the CPU's cache.
enum { FRAMES_IN_A_WINDOW = 400 };
// A table below 2 MiB gets no huge page, which a short run would have to clear.
enum { ANSWERS_BYTES = 6 << 20, FEW_ANSWERS_BYTES = 1 << 20 };
enum {
    USUAL_THREAD_BYTES = 2048,
    USUAL_FRAME_BYTES = 128,
    USUAL_WALK_BYTES = 512,
    USUAL_WALK_FRAMES = 32
};

struct cm_engine {
    cm_settings settings;
    cm_memory_cache *threads, *frames, *walks, *answers;
    cm_write_budget thread_writes, frame_writes, walk_writes;
    cm_blob_cache *blobs;
    cm_mappings *mappings;
};

typedef struct {
    cm_report report;
    cm_error *refusal;
    bool is_waiting;
    cm_kept_walk *walks;
    cm_result result;
} item;

struct cm_pipeline {
    const cm_settings *settings;
    cm_report_reader *reader;
    cm_image_lookup image_lookup;
    cm_mappings *mappings;
    cm_patience patience;
    cm_redis *redis;
    cm_resolver *resolver;
    cm_walk_stage *walks;
    cm_thread_stage *threads;
    cm_user_hasher *users; // NULL without a key, as anyone could then test a guess.
    const cm_str *given_user;
    const cm_origin *given_origin;
    bool origin_overrides;
    cm_arena arena, window_arena;
    CM_VEC(item *) items;
    cm_buf rendered;
};

cm_engine *cm_engine_create(const cm_settings *settings) {
    cm_engine *engine = cm_alloc(1, sizeof *engine);
    engine->settings = *settings;
    size_t sixteenth = settings->memory_bytes / 16;
    if (!settings->without_memory_caches) {
        if (!settings->as_text && !settings->without_thread_cache)
            engine->threads = cm_memory_cache_create(2 * sixteenth, USUAL_THREAD_BYTES);
        if (!settings->without_frame_cache)
            engine->frames = cm_memory_cache_create(3 * sixteenth, USUAL_FRAME_BYTES);
        engine->walks = cm_memory_cache_create(sixteenth, USUAL_WALK_BYTES);
    }
    engine->answers = cm_image_lookup_create_answers(
        settings->without_memory_caches ? FEW_ANSWERS_BYTES : ANSWERS_BYTES);
    if (settings->redis && !settings->without_thread_cache && !settings->without_frame_cache)
        engine->blobs = cm_shared_blobs_create(settings->redis, settings->redis_ttl_seconds);
    // The last sixteenth is for the caches' indexes.
    const cm_mapping_limits limits = {9 * sixteenth, settings->disk_bytes};
    engine->mappings = cm_mappings_create(settings->store, engine->blobs, limits);
    return engine;
}

void cm_engine_destroy(cm_engine *engine) {
    if (!engine)
        return;
    cm_memory_cache_destroy(engine->threads);
    cm_memory_cache_destroy(engine->frames);
    cm_memory_cache_destroy(engine->walks);
    cm_memory_cache_destroy(engine->answers);
    cm_mappings_destroy(engine->mappings);
    cm_shared_blobs_destroy(engine->blobs);
    free(engine);
}

cm_pipeline *cm_pipeline_create(cm_engine *engine) {
    const cm_settings *settings = &engine->settings;
    cm_pipeline *pipeline = cm_alloc(1, sizeof *pipeline);
    cm_redis *redis =
        settings->redis ? cm_redis_create(settings->redis, settings->redis_ttl_seconds) : NULL;
    cm_resolver *resolver = cm_resolver_create(
        engine->mappings, &pipeline->patience,
        (cm_cache_tiers){engine->frames, settings->without_frame_cache ? NULL : redis,
                         &engine->frame_writes});
    *pipeline = (cm_pipeline){
        .settings = settings,
        .reader = cm_report_reader_create(),
        .image_lookup = {.store = settings->store,
                         .answers = engine->answers,
                         .redis = engine->blobs ? redis : NULL,
                         .fill_store = settings->fill_store,
                         .fill_context = settings->fill_context},
        .mappings = engine->mappings,
        .redis = redis,
        .resolver = resolver,
        .walks = cm_walk_stage_create(settings->rules, &pipeline->image_lookup, engine->mappings,
                                      &pipeline->patience,
                                      (cm_cache_tiers){engine->walks, redis, &engine->walk_writes}),
        .threads = cm_thread_stage_create(
            settings->rules, resolver,
            (cm_cache_tiers){engine->threads, redis, &engine->thread_writes}),
        .users = settings->user_key.size ? cm_user_hasher_create(settings->user_key) : NULL,
    };
    return pipeline;
}

void cm_pipeline_destroy(cm_pipeline *pipeline) {
    if (!pipeline)
        return;
    cm_report_reader_destroy(pipeline->reader);
    cm_image_lookup_deinit(&pipeline->image_lookup);
    cm_walk_stage_destroy(pipeline->walks);
    cm_thread_stage_destroy(pipeline->threads);
    cm_resolver_destroy(pipeline->resolver);
    cm_redis_destroy(pipeline->redis);
    cm_user_hasher_destroy(pipeline->users);
    cm_arena_deinit(&pipeline->arena);
    cm_arena_deinit(&pipeline->window_arena);
    free((void *)pipeline->items.items);
    cm_buf_deinit(&pipeline->rendered);
    free(pipeline);
}

void cm_pipeline_set_sources(cm_pipeline *pipeline, cm_ask_sources ask, void *context) {
    pipeline->image_lookup.ask_sources = ask;
    pipeline->image_lookup.sources_context = context;
}

void cm_pipeline_set_patience(cm_pipeline *pipeline, int64_t ms) { pipeline->patience.ms = ms; }

uint64_t cm_engine_progress(const cm_engine *engine) {
    return cm_mappings_progress(engine->mappings);
}

void cm_pipeline_set_user(cm_pipeline *pipeline, const cm_str *hash) {
    pipeline->given_user = hash;
}

void cm_pipeline_set_origin(cm_pipeline *pipeline, const cm_origin *origin, bool overrides) {
    pipeline->given_origin = origin;
    pipeline->origin_overrides = overrides;
}

// The fields are taken as a wrapper would carry them, so that a queued report gives the same
// result.
static void apply_origin(cm_pipeline *pipeline, cm_origin *own) {
    cm_origin given = *pipeline->given_origin;
    cm_str *fields[] = {&given.id, &given.project, &given.release, &given.user};
    for (size_t i = 0; i < CM_COUNT(fields); i++) {
        CM_SCOPED(cm_buf) text = {0};
        if (fields[i]->size <= CM_MAX_NAME_BYTES)
            cm_text_add_repaired(&text, *fields[i]);
        *fields[i] = cm_arena_copy(&pipeline->arena, cm_buf_str(&text));
    }
    *own = pipeline->origin_overrides ? cm_origin_or(given, *own) : cm_origin_or(*own, given);
}

// An image that only omitted threads use gets no `symbols`, so nothing waits for its download.
static void find_images(cm_pipeline *pipeline, cm_crash *crash) {
    if (crash->profile || !pipeline->settings->crashed_thread_only) {
        for (size_t i = 0; i < crash->image_count; i++)
            cm_image_lookup_add(&pipeline->image_lookup, &crash->images[i], &pipeline->arena);
        return;
    }
    for (size_t i = 0; crash->thread_count && i < crash->threads[crash->crashed].frame_count; i++) {
        int32_t image = crash->threads[crash->crashed].frames[i].image;
        if (image != CM_NO_IMAGE && !crash->images[image].symbols)
            cm_image_lookup_add(&pipeline->image_lookup, &crash->images[image], &pipeline->arena);
    }
}

static size_t count_frames(const cm_crash *crash) {
    size_t frames = 0;
    for (size_t i = 0; i < crash->thread_count; i++)
        frames += crash->threads[i].frame_count;
    return frames;
}

// Returns how many frames the report has.
static size_t read_report(cm_pipeline *pipeline, cm_str bytes) {
    cm_arena *arena = &pipeline->arena;
    item *added = CM_ARENA_NEW(arena, item, 1);
    CM_VEC_PUSH(&pipeline->items, added);
    cm_error err;
    cm_store *store = pipeline->given_origin ? NULL : pipeline->settings->store;
    if (!cm_report_read(pipeline->reader, bytes, store, arena, &added->report, &err)) {
        if (!pipeline->settings->as_text) // It may quote the report.
            snprintf(err.text, sizeof err.text, "%s",
                     cm_arena_copy(arena, cm_mask_text(cm_str_of(err.text), arena)).data);
        added->refusal = cm_arena_duplicate(arena, &err, sizeof err);
        return 0;
    }
    cm_crash *crash = &added->report.crash;
    if (pipeline->given_origin)
        apply_origin(pipeline, &crash->origin);
    if (crash->dump) {
        if (pipeline->settings->keeps_details)
            added->walks = CM_ARENA_NEW(arena, cm_kept_walk, crash->thread_count);
        cm_walk_stage_add(pipeline->walks, crash, pipeline->settings->crashed_thread_only,
                          added->walks, &added->is_waiting, arena);
        return crash->thread_count * USUAL_WALK_FRAMES;
    }
    return count_frames(crash);
}

static bool awaits_symbols(const cm_crash *crash) {
    for (size_t i = 0; i < crash->image_count; i++)
        if (crash->images[i].symbols && (crash->images[i].symbols->state == CM_SYMBOLS_AWAITED ||
                                         crash->images[i].symbols->is_late))
            return true;
    return false;
}

static void add_threads(cm_pipeline *pipeline, item *each) {
    const cm_settings *settings = pipeline->settings;
    cm_crash *crash = &each->report.crash;
    each->is_waiting |= awaits_symbols(crash);
    if (each->is_waiting || crash->profile)
        return;
    cm_str *frames_json = CM_ARENA_NEW(&pipeline->window_arena, cm_str, crash->thread_count);
    each->result = (cm_result){.crash = crash,
                               .verdict.failure = CM_FAILURE_NO_FRAMES,
                               .rules = cm_rules_name(settings->rules),
                               .frames_json = frames_json,
                               .walks = each->walks,
                               .crashed_thread_only = settings->crashed_thread_only};
    cm_decisions *decisions = settings->keeps_details ? &each->result.decisions : NULL;
    size_t least_bytes = 0; // Threads that cannot fit in the result are not worth resolving.
    for (size_t i = 0; i < crash->thread_count; i++) {
        bool crashed = i == crash->crashed;
        least_bytes += crash->threads[i].frame_count * CM_SMALLEST_FRAME_JSON;
        if (crashed ||
            (!settings->crashed_thread_only && least_bytes <= settings->max_result_bytes))
            cm_thread_stage_add(pipeline->threads,
                                (cm_thread_task){crash, i, &frames_json[i],
                                                 crashed ? &each->result.verdict : NULL, decisions},
                                &pipeline->window_arena);
    }
}

static void write_profile(cm_pipeline *pipeline, const cm_crash *crash) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_profile_resolve(crash, pipeline->mappings, &arena);
    if (pipeline->settings->as_text)
        cm_profile_render_text(crash, &pipeline->rendered);
    else
        cm_profile_render_json(crash, pipeline->settings->max_result_bytes, &pipeline->rendered);
}

// The thread cache gives only text, so a crashed thread that must be cut is resolved after all.
static void write_json(cm_pipeline *pipeline, item *each) {
    cm_crash *crash = &each->report.crash;
    size_t most_bytes = pipeline->settings->max_result_bytes;
    while (!cm_result_write(&each->result, most_bytes, &pipeline->rendered)) {
        cm_resolver_add(pipeline->resolver, crash, &crash->threads[crash->crashed],
                        &pipeline->window_arena);
        cm_resolver_run(pipeline->resolver, &pipeline->window_arena);
        cm_resolver_release(pipeline->resolver);
    }
}

static void write_crash(cm_pipeline *pipeline, item *each) {
    cm_result *result = &each->result;
    if (result->verdict.failure)
        cm_verdict_set_unresolved_id(&result->verdict, result->crash);
    else if (result->crash->fingerprint_count)
        cm_verdict_follow_fingerprint(&result->verdict, result->crash);
    if (pipeline->given_user)
        result->user_hash = *pipeline->given_user;
    else if (pipeline->users)
        result->user_hash = cm_hash_user(pipeline->users, result->crash->origin.user);
    if (!pipeline->settings->keeps_details && !pipeline->settings->as_text)
        write_json(pipeline, each);
}

static cm_outcome render(cm_pipeline *pipeline, item *each) {
    const cm_crash *crash = &each->report.crash;
    if (each->refusal)
        return (cm_outcome){.refusal = each->refusal};
    pipeline->rendered.size = 0;
    if (!each->is_waiting && crash->profile)
        write_profile(pipeline, crash);
    else if (!each->is_waiting)
        write_crash(pipeline, each);
    bool is_late = pipeline->patience.has_run_out; // Even writing may have needed a mapping.
    if (each->is_waiting || (is_late && awaits_symbols(crash)))
        return (cm_outcome){.crash = crash, .is_waiting = true, .waits_for_store = is_late};
    return (cm_outcome){.crash = crash,
                        .verdict = &each->result.verdict,
                        .result = cm_buf_str(&pipeline->rendered),
                        .user_hash = each->result.user_hash,
                        .typed = crash->profile ? NULL : &each->result,
                        .holder = &pipeline->rendered};
}

// The thread cache holds rendered frames, and a call chain is trimmed by their names.
static void find_call_chains(cm_pipeline *pipeline, size_t first, size_t end) {
    bool has_any = false;
    for (size_t i = first; i < end; i++) {
        item *each = pipeline->items.items[i];
        cm_crash *crash = &each->report.crash;
        if (!each->result.crash || !crash->thread_count ||
            !crash->threads[crash->crashed].called_from.size)
            continue;
        has_any = true;
        each->result.call_chain = cm_call_chain_follow(crash, &pipeline->window_arena);
        for (size_t link = 0; link < each->result.call_chain.count; link++) {
            cm_thread *thread = &crash->threads[each->result.call_chain.links[link].thread];
            if (!thread->chains)
                cm_resolver_add(pipeline->resolver, crash, thread, &pipeline->window_arena);
        }
    }
    if (!has_any)
        return;
    cm_resolver_run(pipeline->resolver, &pipeline->window_arena);
    for (size_t i = first; i < end; i++) {
        cm_result *result = &pipeline->items.items[i]->result;
        if (result->call_chain.count)
            cm_call_chain_trim(
                &result->call_chain,
                cm_rules_for_project(pipeline->settings->rules, result->crash->origin.project),
                result->crash);
    }
}

static void find_symbols(cm_pipeline *pipeline) {
    cm_walk_stage_run(pipeline->walks, &pipeline->arena);
    for (size_t i = 0; i < pipeline->items.count; i++) {
        item *each = pipeline->items.items[i];
        if (each->refusal || each->is_waiting)
            continue;
        cm_client_stacks_apply(each->report.client_stacks, &each->report.crash, each->walks,
                               &pipeline->arena);
        find_images(pipeline, &each->report.crash);
    }
    cm_image_lookup_settle(&pipeline->image_lookup);
}

// Returns where the window ends. One that needs Redis takes all the rest, for the same round trips.
static size_t resolve_window(cm_pipeline *pipeline, size_t first) {
    size_t end = first, frames = 0;
    for (bool takes_all = false;
         end < pipeline->items.count && (takes_all || frames < FRAMES_IN_A_WINDOW); end++) {
        item *each = pipeline->items.items[end];
        if (each->refusal)
            continue;
        add_threads(pipeline, each);
        frames += count_frames(&each->report.crash);
        takes_all =
            takes_all || cm_thread_stage_may_ask_redis(pipeline->threads, &each->report.crash);
    }
    cm_thread_stage_run(pipeline->threads, &pipeline->window_arena);
    if (!pipeline->settings->crashed_thread_only)
        find_call_chains(pipeline, first, end);
    return end;
}

static void finish_part(cm_pipeline *pipeline, size_t first_index, cm_outcome_sink sink,
                        void *context) {
    find_symbols(pipeline);
    for (size_t done = 0; done < pipeline->items.count;) {
        size_t end = resolve_window(pipeline, done);
        if (end == pipeline->items.count) { // First, as the sink may wait.
            cm_resolver_release(pipeline->resolver);
            if (pipeline->redis)
                cm_redis_flush(pipeline->redis);
        }
        for (; done < end; done++) {
            cm_outcome outcome = render(pipeline, pipeline->items.items[done]);
            sink(first_index + done, &outcome, context);
        }
        cm_arena_reset(&pipeline->window_arena);
    }
    pipeline->items.count = 0;
    cm_arena_reset(&pipeline->arena);
}

void cm_pipeline_run(cm_pipeline *pipeline, const cm_str *reports, size_t count,
                     cm_outcome_sink sink, void *context) {
    pipeline->patience.has_run_out = false;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (size_t frames = 0; end < count && frames < MOST_FRAMES_AT_ONCE &&
                                pipeline->arena.size < MOST_BYTES_AT_ONCE;)
            frames += read_report(pipeline, reports[end++]);
        finish_part(pipeline, first, sink, context);
    }
}
