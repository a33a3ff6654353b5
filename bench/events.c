#include "events.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/inputs.h"
#include "report/wrapper.h"

enum { SAMPLE_BYTES = 32 << 20 };

struct bench_source {
    const bench_run *run;
    bench_load *load; // NULL for the user's reports.
    cm_store *store;
    cm_engine *engine;
    cm_pipeline *uncached;
    size_t count;
    cm_buf sample;
};

char *bench_new_store(bench_run *run, size_t build_count, cm_error *err) {
    if (run->users_store)
        return cm_strdup(run->users_store);
    char *path = cm_format("%s/store-%lld", run->folder, (long long)cm_clock_wall_us());
    CM_AUTO(cm_store) store = cm_store_create(path, err);
    if (store && bench_builds_store(&run->builds, build_count, store, err))
        return path;
    free(path);
    return NULL;
}

bench_source *bench_source_create(bench_run *run, bench_shape shape, cm_error *err) {
    BENCH_TEXT location = bench_new_store(run, bench_build_count(&shape), err);
    cm_settings settings = run->settings;
    if (!location || !(settings.store = cm_store_create(location, err)))
        return NULL;
    settings.redis = NULL;
    settings.without_memory_caches = true;
    settings.memory_bytes *= bench_build_count(&shape) / BENCH_RELEASE_BUILDS;
    cm_engine *engine = cm_engine_create(&settings);
    bench_source *source = cm_alloc(1, sizeof *source);
    *source = (bench_source){run,
                             run->users_store ? NULL : bench_load_create(&run->builds, shape),
                             settings.store,
                             engine,
                             cm_pipeline_create(engine),
                             .count = 0};
    return source;
}

void bench_source_destroy(bench_source *source) {
    if (!source)
        return;
    cm_pipeline_destroy(source->uncached);
    cm_engine_destroy(source->engine);
    cm_store_destroy(source->store);
    bench_load_destroy(source->load);
    cm_buf_deinit(&source->sample);
    free(source);
}

cm_str bench_source_first_results(const bench_source *source) {
    return cm_buf_str(&source->sample);
}

void bench_source_ship_release(bench_source *source) {
    if (source->load)
        bench_load_ship_release(source->load);
}

static void add_users_report(const bench_source *source, cm_buf *event) {
    cm_str report = source->run->reports.items[source->count % source->run->reports.count];
    CM_SCOPED(cm_arena) arena = {0};
    cm_wrapper wrapper = {0};
    if (cm_wrapper_probe(report)) {
        CM_AUTO(cm_json) json = cm_json_create();
        (void)cm_wrapper_take(json, &report, &arena, &wrapper, &(cm_error){0});
    }
    char id[24];
    snprintf(id, sizeof id, "%zu", source->count);
    wrapper.origin.id = cm_str_of(id);
    cm_wrapper_write(&wrapper.origin, wrapper.ref, event);
    cm_buf_add_str(event, report);
}

typedef struct {
    cm_hash hash;
    cm_error refusal;
    cm_buf *sample; // Gets the result, unless it is NULL.
} answer;

static void keep_answer(size_t index, const cm_outcome *outcome, void *context) {
    (void)index;
    answer *into = context;
    into->hash = cm_hash_str(outcome->result);
    if (into->sample) {
        cm_buf_add_str(into->sample, outcome->result);
        cm_buf_add_char(into->sample, '\n');
    }
    if (outcome->refusal)
        into->refusal = *outcome->refusal;
}

bool bench_source_next(bench_source *source, cm_buf *event, cm_hash *expected, cm_error *err) {
    event->size = 0;
    if (source->load)
        bench_load_next(source->load, event);
    else
        add_users_report(source, event);
    source->count++;
    cm_str text = cm_buf_str(event);
    answer given = {.sample = source->sample.size < SAMPLE_BYTES ? &source->sample : NULL};
    cm_pipeline_run(source->uncached, &text, 1, keep_answer, &given);
    *expected = given.hash;
    return !given.refusal.code ||
           cm_fail(err, given.refusal.code, "report %zu: %s", source->count, given.refusal.text);
}

static bool write_events(bench_events *events, bench_source *source, cm_error *err) {
    CM_SCOPED(cm_buf) text = {0};
    for (size_t i = 0; i < events->count; i++) {
        if (!bench_source_next(source, &text, &events->expected[i], err))
            return false;
        events->texts[i].size = text.size;
        cm_buf_add_char(&text, '\n');
        if (!cm_file_write_all(events->fd, cm_buf_str(&text)))
            return cm_fail_errno(err, "the temporary file of events");
    }
    fdatasync(events->fd); // Or the kernel would write them out while the clock runs.
    return true;
}

bool bench_events_init(bench_events *events, bench_run *run, bench_shape shape, cm_error *err) {
    cm_log(CM_LOG_INFO, "making the events");
    size_t count = run->warm_up + run->events;
    *events = (bench_events){.count = count,
                             .build_count = bench_build_count(&shape),
                             .texts = cm_alloc(count, sizeof(cm_str)),
                             .expected = cm_alloc(count, sizeof(cm_hash))};
    CM_AUTO(bench_source) source = bench_source_create(run, shape, err);
    if (!source)
        return false;
    if ((events->fd = cm_file_create_unnamed(err)) < 0)
        return false;
    events->path = cm_format("/proc/%d/fd/%d", getpid(), events->fd);
    if (!write_events(events, source, err) || !cm_file_load(&events->file, events->path, err))
        return false;
    cm_hash_str(events->file.bytes); // Takes the page faults now.
    for (size_t i = 0, at = 0; i < count; at += events->texts[i++].size + 1)
        events->texts[i].data = events->file.bytes.data + at;
    return true;
}

void bench_events_deinit(bench_events *events) {
    cm_file_deinit(&events->file);
    if (events->path)
        close(events->fd);
    free(events->path);
    free(events->texts);
    free(events->expected);
    *events = (bench_events){0};
}

typedef struct {
    bench_run *run;
    cm_arena *arena;
} collector;

static bool keep_reports(const cm_input_batch *batch, void *context) {
    const collector *into = context;
    for (size_t i = 0; i < batch->count; i++)
        CM_VEC_PUSH(&into->run->reports, cm_arena_copy(into->arena, batch->reports[i]));
    return true;
}

bool bench_read_reports(bench_run *run, const cm_texts *paths, cm_arena *arena, cm_error *err) {
    return (cm_read_inputs(paths, false, keep_reports, &(collector){run, arena}) &&
            run->reports.count) ||
           cm_fail(err, CM_MALFORMED, "--reports: the files must hold sound reports");
}
