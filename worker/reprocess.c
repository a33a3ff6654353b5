#include "base/clock.h"
#include "base/log.h"
#include "cli/settings.h"
#include "cli/stop.h"
#include "commands.h"
#include "kafka/corrections.h"
#include "kafka/pending.h"
#include "symbols/downloads.h"
#include "symbols/tally.h"

static const cm_flag flag_watch = {"watch", .help = "go on, and run again whenever symbols arrive"};

enum {
    CONNECT_MS = 30000,
    LOOK_EVERY_MS = 2000,
    // The store's records do not show that a damaged mapping was repaired, or what a source now
    // has.
    AFTER_FAULT_MS = 60000,
    FOR_SOURCES_MS = 601000,
};

typedef struct {
    cm_setup setup;
    cm_topics topics;
    cm_downloads *downloads;
    cm_corrections *corrections;
    cm_pending *pending;
    cm_engine *engine;
    cm_pipeline *pipeline;
    cm_tally watched; // The images of the crashed threads that still wait.
    int64_t run_again_at_ms;
    rd_kafka_message_t *const *batch;
    size_t published, waiting;
} session;

static void session_deinit(session *run) {
    cm_pipeline_destroy(run->pipeline);
    cm_engine_destroy(run->engine);
    cm_pending_destroy(run->pending);
    cm_corrections_destroy(run->corrections);
    cm_downloads_destroy(run->downloads);
    cm_tally_deinit(&run->watched);
    cm_setup_deinit(&run->setup);
}

static void run_again_within(session *run, int64_t milliseconds) {
    run->run_again_at_ms = CM_MIN(run->run_again_at_ms, cm_clock_ms() + milliseconds);
}

static void watch_images(session *run, const cm_crash *crash) {
    for (size_t i = 0; crash->thread_count && i < crash->threads[crash->crashed].frame_count; i++) {
        const cm_image *image = cm_frame_image(crash, &crash->threads[crash->crashed].frames[i]);
        cm_tally_add(&run->watched, image);
        if (image && image->symbols->state > CM_SYMBOLS_FOUND)
            run_again_within(run, AFTER_FAULT_MS);
    }
}

static void take_outcome(size_t index, const cm_outcome *outcome, void *context) {
    session *run = context;
    const rd_kafka_message_t *record = run->batch[index];
    bool is_published = cm_corrections_offer(run->corrections, record, outcome);
    if (is_published)
        cm_pending_forget(run->pending, record);
    run->published += is_published;
    if (is_published && !outcome->verdict->provisional)
        return;
    run->waiting++;
    if (!outcome->refusal) {
        watch_images(run, outcome->crash);
        return;
    }
    cm_log(CM_LOG_WARNING, "%.*s stays pending: %s", CM_STR_ARG(cm_kafka_key(record)),
           outcome->refusal->text);
    if (outcome->refusal->code == CM_UNAVAILABLE)
        run_again_within(run, AFTER_FAULT_MS);
}

static bool take_batch(rd_kafka_message_t *const *messages, const cm_str *reports, size_t count,
                       void *context, cm_error *err) {
    session *run = context;
    run->batch = messages;
    int64_t since_us = cm_clock_wall_us();
    // A transaction times out, so none may be open during a download.
    if (run->downloads)
        cm_run_after_downloads(run->downloads, since_us, run->pipeline, reports, count, NULL, NULL);
    cm_run_after_downloads(run->downloads, since_us, run->pipeline, reports, count, take_outcome,
                           run);
    return cm_corrections_commit(run->corrections, err);
}

static bool sweep(session *run, bool only_new, cm_error *err) {
    if (!only_new) { // A new engine has no old answers from the store.
        cm_pipeline_destroy(run->pipeline);
        cm_engine_destroy(run->engine);
        run->engine = cm_engine_create(&run->setup.settings);
        run->pipeline = cm_pipeline_create(run->engine);
        cm_tally_deinit(&run->watched);
        run->run_again_at_ms = run->downloads ? cm_clock_ms() + FOR_SOURCES_MS : INT64_MAX;
    }
    run->published = run->waiting = 0;
    if (!cm_pending_sweep(run->pending, only_new, take_batch, run, err))
        return false;
    if (!only_new || run->published)
        cm_log(CM_LOG_INFO, "published %zu to %s; %zu more still wait", run->published,
               run->topics.names[CM_TOPIC_GROUPED], run->waiting);
    return true;
}

static bool have_symbols_changed(const session *run) {
    size_t count = run->watched.images.count;
    const cm_tallied_image *images = run->watched.images.items;
    cm_store_query *queries = cm_alloc(count, sizeof *queries);
    for (size_t i = 0; i < count; i++)
        queries[i] = (cm_store_query){
            .id = images[i].id, .code_id = images[i].code_id, .name = images[i].name};
    cm_store_find(run->setup.settings.store, queries, count);
    bool changed = false;
    for (size_t i = 0; i < count; i++)
        changed |= queries[i].error.code == CM_OK &&
                   !(cm_hash_equal(queries[i].entry.blob, images[i].blob) &&
                     cm_hash_equal(queries[i].entry.unwind.blob, images[i].unwind));
    free(queries);
    return changed;
}

static bool watch(session *run, cm_error *err) {
    for (int64_t next_look = cm_clock_ms() + LOOK_EVERY_MS; !cm_stop_is_requested();
         cm_clock_sleep_ms(50)) {
        if (cm_clock_ms() < next_look)
            continue;
        if (!sweep(run, cm_clock_ms() < run->run_again_at_ms && !have_symbols_changed(run), err))
            return false;
        next_look = cm_clock_ms() + LOOK_EVERY_MS;
    }
    return true;
}

static int reprocess(const cm_arguments *args) {
    CM_SCOPED(session) run = {0};
    cm_error err;
    cm_stop_on_signals(CM_STOP_CUTS_KAFKA);
    unsigned topics = CM_TOPIC_BIT(CM_TOPIC_PENDING) | CM_TOPIC_BIT(CM_TOPIC_GROUPED);
    bool ok = cm_topics_from_flags(args, &run.topics, &err) &&
              cm_setup_init(&run.setup, args, &err) &&
              cm_downloads_from_flags(args, &run.downloads, &err) &&
              cm_topics_prepare(args, &run.topics, topics, CONNECT_MS, &err) &&
              (run.corrections = cm_corrections_create(args, &run.topics, &err)) &&
              (run.pending = cm_pending_create(args, run.topics.names[CM_TOPIC_PENDING], &err)) &&
              sweep(&run, false, &err) && (!cm_flag_is_set(args, &flag_watch) || watch(&run, &err));
    return ok ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_reprocess = {
    .name = "reprocess",
    .summary = "Run failed and provisional crashes again, now that their symbols exist.\n"
               "Give it the same --rules and --user-key as the workers.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &flag_watch, CM_REDIS_FLAGS,
                                      CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS, NULL},
    .run = reprocess,
};
