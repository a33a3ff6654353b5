#include "base/clock.h"
#include "cli/inputs.h"
#include "cli/one_off.h"
#include "commands/commands.h"
#include "render/call_chain.h"
#include "symbols/downloads.h"

enum { MOST_FRAGMENTS = 64 };

// A crash lasts only as long as its outcome, so each file is read from within the outcome of the
// one before, and the last prints them all.
typedef struct {
    cm_engine *engine;
    cm_downloads *downloads;
    const cm_settings *settings;
    const cm_texts *paths;
    const cm_outcome *fragments[MOST_FRAGMENTS];
    size_t count;
    bool as_json, was_printed, has_refused;
} session;

typedef struct {
    CM_VEC(cm_image) images;
    CM_VEC(cm_thread) threads;
    cm_arena arena;
    cm_str unknown_caller;
    bool is_cut;
} glued;

static void glued_deinit(glued *all) {
    free(all->images.items);
    free(all->threads.items);
    cm_arena_deinit(&all->arena);
}

// Adds the report's crashed thread, and the callers that the report itself names.
static void add_fragment(glued *all, const cm_crash *crash) {
    cm_call_chain own = cm_call_chain_follow(crash, &all->arena);
    for (size_t link = 0; link < own.count; link++) {
        cm_thread thread = crash->threads[own.links[link].thread];
        thread.frames =
            cm_arena_duplicate(&all->arena, thread.frames, thread.frame_count * sizeof(cm_frame));
        for (size_t i = 0; i < thread.frame_count; i++)
            if (thread.frames[i].image != CM_NO_IMAGE)
                thread.frames[i].image += (int32_t)all->images.count;
        CM_VEC_PUSH(&all->threads, thread);
    }
    for (size_t i = 0; i < crash->image_count; i++)
        CM_VEC_PUSH(&all->images, crash->images[i]);
    all->unknown_caller = own.unknown_caller;
    all->is_cut |= own.is_cut || crash->truncated;
}

// Ids from different files may clash, so the threads are numbered afresh.
static void rename_threads(glued *all, size_t first, const char *path) {
    for (size_t i = first; i < all->threads.count; i++) {
        CM_SCOPED(cm_buf) id = {0};
        cm_buf_add_decimal(&id, i + 1);
        cm_thread *thread = &all->threads.items[i];
        thread->id = cm_arena_copy(&all->arena, cm_buf_str(&id));
        thread->id_is_number = true;
        thread->name = cm_str_of(path);
    }
}

static void print_chain(session *run) {
    CM_SCOPED(glued) all = {0};
    for (size_t i = 0; i < run->count; i++) {
        size_t first = all.threads.count;
        add_fragment(&all, run->fragments[i]->crash);
        if (run->count > 1)
            rename_threads(&all, first, run->paths->items[i]);
    }
    cm_crash crash = *run->fragments[0]->crash;
    crash.images = all.images.items;
    crash.image_count = all.images.count;
    crash.threads = all.threads.items;
    crash.thread_count = all.threads.count;
    crash.crashed = 0;
    cm_str *frames_json = CM_ARENA_NEW(&all.arena, cm_str, crash.thread_count);
    cm_result result = {.crash = &crash,
                        .verdict = *run->fragments[0]->verdict,
                        .rules = cm_rules_name(run->settings->rules),
                        .frames_json = frames_json,
                        .call_chain = {CM_ARENA_NEW(&all.arena, cm_chain_link, crash.thread_count),
                                       crash.thread_count, all.unknown_caller, all.is_cut}};
    CM_SCOPED(cm_buf) out = {0};
    for (size_t i = 0; i < crash.thread_count; i++, out.size = 0) {
        result.call_chain.links[i].thread = i;
        cm_render_frames_json(&crash, &crash.threads[i], &out);
        frames_json[i] = cm_arena_copy(&all.arena, cm_buf_str(&out));
    }
    cm_call_chain_trim(&result.call_chain,
                       cm_rules_for_project(run->settings->rules, crash.origin.project), &crash);
    if (run->as_json)
        cm_render_json(&result, CM_MAX_REPORT_BYTES, &out);
    else
        cm_render_call_chain_text(&result, &out);
    cm_buf_add(&out, run->as_json ? "\n" : "");
    cm_print(cm_buf_str(&out));
    run->was_printed = true;
}

static void refuse(session *run, const cm_error *err) {
    if (!run->has_refused)
        cm_print_refusal(run->paths->items[run->count], 0, err, run->as_json);
    run->has_refused = true;
}

static bool read_next_file(session *run);

static void take_fragment(size_t index, const cm_outcome *outcome, void *context) {
    static const cm_error empty = {.code = CM_NO_CRASH, .text = "it holds no stack"};
    (void)index;
    session *run = context;
    const cm_crash *crash = outcome->crash;
    if (outcome->refusal) {
        refuse(run, outcome->refusal);
    } else if (!crash->thread_count || !crash->threads[crash->crashed].frame_count) {
        refuse(run, &empty);
    } else if (!outcome->is_waiting) {
        run->fragments[run->count++] = outcome;
        if (run->count == run->paths->count)
            print_chain(run);
        else if (!read_next_file(run))
            run->was_printed = false;
        run->count--;
    }
}

static bool run_batch(const cm_input_batch *batch, void *context) {
    static const cm_error several = {.code = CM_UNSUPPORTED,
                                     .text = "expected one report in each file, not several"};
    session *run = context;
    if (batch->count > 1 || run->was_printed || run->has_refused) {
        refuse(run, &several);
        return false;
    }
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(run->engine);
    cm_run_after_downloads(run->downloads, cm_clock_wall_us(), pipeline, batch->reports, 1,
                           take_fragment, run);
    return true;
}

static bool read_next_file(session *run) {
    const cm_texts path = {&run->paths->items[run->count], 1, 1};
    return cm_read_inputs(&path, run->as_json, run_batch, run);
}

static int chain(const cm_arguments *args) {
    CM_SCOPED(cm_setup) setup = {0};
    cm_error err;
    CM_AUTO(cm_downloads) downloads = NULL;
    if (args->operands.count > MOST_FRAGMENTS) {
        cm_error_set(&err, CM_USAGE, "expected at most %d files", MOST_FRAGMENTS);
        return cm_exit_with(&err);
    }
    if (!cm_setup_init_one_off(&setup, args, &err) ||
        !cm_downloads_from_flags(args, cm_process_stop(), &downloads, &err))
        return cm_exit_with(&err);
    CM_AUTO(cm_engine) engine = cm_engine_create(&setup.settings);
    session run = {.engine = engine,
                   .downloads = downloads,
                   .settings = &setup.settings,
                   .paths = &args->operands,
                   .as_json = cm_flag_is_set(args, &cm_flag_json)};
    return read_next_file(&run) && run.was_printed ? CM_EXIT_DONE : CM_EXIT_FAILED;
}

const cm_command cm_command_chain = {
    .name = "chain",
    .operands = "FILE...",
    .summary = "Glue stacks that called one another into one call chain.\n"
               "Give the callee first. Each file is one report, such as a WinDbg stack.",
    .flags = (const cm_flag *const[]){CM_ONE_OFF_FLAGS, CM_SOURCE_FLAGS, NULL},
    .run = chain,
};
