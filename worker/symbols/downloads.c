#include "symbols/downloads.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "cli/settings.h"
#include "process/stop.h"
#include "symbols/fetch_process.h"

enum {
    AT_ONCE = 8,
    REMEMBER_SECONDS = 600,
    FOUND_SECONDS = 10, // By then the store answers for it.
    UNAVAILABLE_SECONDS = 2,
    BAD_SECONDS = 8, // Long enough to spare a burst of crashes a download each. It doubles.
    FAILURES_TO_BREAK = 3,
    BROKEN_SECONDS = 30,
    MOST_REMEMBERED = 100000,
};

typedef struct download {
    struct download *next_in_queue;
    cm_str key; // In `keys`.
    cm_image image;
    cm_symbols_state state;
    int64_t ended_at_us, bad_seconds;
    char texts[];
} download;

typedef struct {
    _Atomic int failures_in_a_row;
    _Atomic int64_t broken_until_ms;
} breaker;

struct cm_downloads {
    const char *location;
    cm_store *store;
    cm_sources sources;
    breaker *breakers;
    _Atomic uint64_t ended_count;
    pthread_t threads[AT_ONCE];
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    CM_VEC(download *) all;
    cm_string_set keys; // Numbered as `all` is, from 1.
    download *first_queued, *last_queued;
    size_t forget_at;
    bool is_closing;
};

typedef struct {
    cm_downloads *downloads;
    int64_t since_us;
} asker;

static cm_symbols_state try_source(cm_downloads *downloads, size_t source, download *each) {
    const cm_image *image = &each->image;
    breaker *health = &downloads->breakers[source];
    if (cm_clock_ms() < health->broken_until_ms)
        return CM_SYMBOLS_UNAVAILABLE;
    cm_error err;
    bool ok = cm_run_fetch_process(downloads->location, &downloads->sources, source, image, &err);
    cm_symbols_state state = ok                           ? CM_SYMBOLS_FOUND
                             : err.code == CM_NOT_FOUND   ? CM_SYMBOLS_MISSING
                             : err.code == CM_UNAVAILABLE ? CM_SYMBOLS_UNAVAILABLE
                                                          : CM_SYMBOLS_BAD;
    (*cm_metrics_counter("Requests to symbol servers, by result.",
                         "crashmill_downloads_total{result=\"%s\"}",
                         cm_symbols_state_name(state)))++;
    if (state > CM_SYMBOLS_FOUND && !cm_stop_is_requested(cm_process_stop()))
        cm_log(CM_LOG_WARNING, "source %zu, for %.*s: %s", source + 1, CM_STR_ARG(image->name),
               err.text);
    if (!ok && err.code == CM_TOO_LARGE) // It will be no smaller soon, and each try costs much.
        each->bad_seconds = REMEMBER_SECONDS;
    if (ok || !err.no_response) // An error for one image says nothing about the next.
        health->failures_in_a_row = 0;
    else if (++health->failures_in_a_row >= FAILURES_TO_BREAK)
        health->broken_until_ms = cm_clock_ms() + BROKEN_SECONDS * 1000L;
    return state;
}

// An image is missing only if every source says so.
static cm_symbols_state try_sources(cm_downloads *downloads, download *each) {
    cm_symbols_state worst = CM_SYMBOLS_MISSING;
    for (size_t i = 0; i < downloads->sources.texts.count; i++) {
        // A child has never seen the store, so it would take an empty mount point for a new one.
        cm_error err;
        if (!cm_store_prepare(downloads->store, &err)) {
            cm_log(CM_LOG_WARNING, "%.*s is not downloaded: %s", CM_STR_ARG(each->image.name),
                   err.text);
            return CM_SYMBOLS_UNAVAILABLE;
        }
        cm_symbols_state state = try_source(downloads, i, each);
        if (state == CM_SYMBOLS_FOUND)
            return state;
        worst = CM_MAX(worst, state);
    }
    if (worst == CM_SYMBOLS_BAD)
        each->bad_seconds = CM_MIN(CM_MAX(2 * each->bad_seconds, BAD_SECONDS), REMEMBER_SECONDS);
    return worst;
}

static void *work(void *context) {
    cm_downloads *downloads = context;
    pthread_mutex_lock(&downloads->lock);
    while (!downloads->is_closing) {
        download *each = downloads->first_queued;
        if (!each) {
            pthread_cond_wait(&downloads->has_work, &downloads->lock);
            continue;
        }
        downloads->first_queued = each->next_in_queue;
        pthread_mutex_unlock(&downloads->lock);
        cm_symbols_state state = try_sources(downloads, each);
        pthread_mutex_lock(&downloads->lock);
        if (!cm_stop_is_requested(
                cm_process_stop())) // A download that we cut short says nothing about its source.
            each->state = state;
        each->ended_at_us = cm_clock_wall_us();
        downloads->ended_count++;
    }
    pthread_mutex_unlock(&downloads->lock);
    return NULL;
}

static bool still_holds(const download *each, int64_t since_us) {
    if (each->state == CM_SYMBOLS_AWAITED)
        return true;
    int64_t seconds = each->state == CM_SYMBOLS_FOUND         ? FOUND_SECONDS
                      : each->state == CM_SYMBOLS_UNAVAILABLE ? UNAVAILABLE_SECONDS
                      : each->state == CM_SYMBOLS_BAD         ? each->bad_seconds
                                                              : REMEMBER_SECONDS;
    int64_t from_us =
        each->state == CM_SYMBOLS_FOUND ? cm_clock_wall_us() : CM_MIN(since_us, cm_clock_wall_us());
    return each->ended_at_us + seconds * 1000000 > from_us;
}

static void forget_older_half(cm_downloads *downloads) {
    size_t kept = 0, count = downloads->all.count;
    CM_SCOPED(cm_string_set) old_keys = downloads->keys;
    downloads->keys = (cm_string_set){0};
    for (size_t i = 0; i < count; i++) {
        download *each = downloads->all.items[i];
        if (i < count / 2 && each->state != CM_SYMBOLS_AWAITED) {
            free(each);
        } else {
            downloads->all.items[kept++] = each;
            each->key =
                cm_string_set_get(&downloads->keys, cm_string_set_add(&downloads->keys, each->key));
        }
    }
    downloads->all.count = kept;
    downloads->forget_at = CM_MAX(2 * kept, MOST_REMEMBERED);
}

static cm_str debug_file_of(const cm_image *image) {
    return cm_str_clip(cm_str_base_name(image->debug_file), CM_MAX_NAME_BYTES);
}

static void write_key(const cm_image *image, cm_buf *key) {
    cm_buf_add_sized(key, image->id);
    cm_buf_add_sized(key, image->code_id);
    cm_buf_add_sized(key, image->name);
    cm_buf_add_sized(key, debug_file_of(image));
    cm_buf_add_char(key, (char)image->wants_unwind);
}

static void add_download(cm_downloads *downloads, cm_str key, const cm_image *image) {
    cm_str debug_file = debug_file_of(image);
    download *added = cm_alloc(1, sizeof *added + image->id.size + image->code_id.size +
                                      image->name.size + debug_file.size);
    added->key = key;
    added->image = (cm_image){.id = image->id,
                              .code_id = image->code_id,
                              .name = image->name,
                              .debug_file = debug_file,
                              .wants_unwind = image->wants_unwind};
    cm_str *const fields[] = {&added->image.id, &added->image.code_id, &added->image.name,
                              &added->image.debug_file};
    for (size_t i = 0, used = 0; i < CM_COUNT(fields); used += fields[i++]->size)
        fields[i]->data =
            fields[i]->size ? memcpy(added->texts + used, fields[i]->data, fields[i]->size) : NULL;
    CM_VEC_PUSH(&downloads->all, added);
}

static cm_symbols_state ask(const cm_image *image, void *context) {
    const asker *who = context;
    cm_downloads *downloads = who->downloads;
    CM_SCOPED(cm_buf) key = {0};
    write_key(image, &key);
    pthread_mutex_lock(&downloads->lock);
    if (downloads->all.count >= downloads->forget_at)
        forget_older_half(downloads);
    uint32_t number = cm_string_set_add(&downloads->keys, cm_buf_str(&key));
    bool is_new = number > downloads->all.count;
    if (is_new)
        add_download(downloads, cm_string_set_get(&downloads->keys, number), image);
    download *each = downloads->all.items[number - 1];
    if (is_new || !still_holds(each, who->since_us)) {
        each->state = CM_SYMBOLS_AWAITED;
        each->next_in_queue = NULL;
        *(downloads->first_queued ? &downloads->last_queued->next_in_queue
                                  : &downloads->first_queued) = each;
        downloads->last_queued = each;
        pthread_cond_signal(&downloads->has_work);
    }
    cm_symbols_state state = each->state;
    pthread_mutex_unlock(&downloads->lock);
    return state;
}

bool cm_downloads_from_flags(const cm_arguments *args, const cm_stop *stop,
                             cm_downloads **downloads, cm_error *err) {
    (void)stop;
    CM_SCOPED(cm_sources) sources = {0};
    if (!cm_sources_init(&sources, args, err))
        return false;
    if (!sources.texts.count)
        return true;
    cm_store *store = cm_store_from_flags(args, err);
    if (!store)
        return false;
    cm_downloads *self = *downloads = cm_alloc(1, sizeof *self);
    self->store = store;
    self->location = cm_flag_text(args, &cm_flag_store, "");
    self->sources = sources;
    self->breakers = cm_alloc(sources.texts.count, sizeof *self->breakers);
    sources = (cm_sources){0};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->has_work, NULL);
    for (size_t i = 0; i < AT_ONCE; i++)
        self->threads[i] = cm_thread_start(work, self);
    return true;
}

void cm_downloads_destroy(cm_downloads *downloads) {
    if (!downloads)
        return;
    pthread_mutex_lock(&downloads->lock);
    downloads->is_closing = true;
    pthread_cond_broadcast(&downloads->has_work);
    pthread_mutex_unlock(&downloads->lock);
    for (size_t i = 0; i < AT_ONCE; i++)
        pthread_join(downloads->threads[i], NULL);
    for (size_t i = 0; i < downloads->all.count; i++)
        free(downloads->all.items[i]);
    free((void *)downloads->all.items);
    free(downloads->breakers);
    cm_string_set_deinit(&downloads->keys);
    cm_store_destroy(downloads->store);
    cm_sources_deinit(&downloads->sources);
    pthread_mutex_destroy(&downloads->lock);
    pthread_cond_destroy(&downloads->has_work);
    free(downloads);
}

uint64_t cm_downloads_progress(const cm_downloads *downloads) {
    return downloads ? downloads->ended_count : 0;
}

void cm_run_and_download(cm_downloads *downloads, int64_t waiting_since_us, cm_pipeline *pipeline,
                         const cm_str *reports, size_t count, cm_outcome_sink sink, void *context) {
    asker who = {downloads, waiting_since_us};
    cm_pipeline_set_sources(pipeline, downloads ? ask : NULL, &who);
    cm_pipeline_run(pipeline, reports, count, sink, context);
    cm_pipeline_set_sources(pipeline, NULL, NULL);
}

typedef struct {
    cm_outcome_sink sink;
    void *context;
    size_t first, passed;
} relay;

// Stops at the first report that waits, so that outcomes keep their order.
static void pass_on_in_order(size_t index, const cm_outcome *outcome, void *context) {
    relay *to = context;
    if (to->first + index == to->passed &&
        (!outcome->is_waiting || cm_stop_is_requested(cm_process_stop()))) {
        if (to->sink)
            to->sink(to->passed, outcome, to->context);
        to->passed++;
    }
}

void cm_run_after_downloads(cm_downloads *downloads, int64_t waiting_since_us,
                            cm_pipeline *pipeline, const cm_str *reports, size_t count,
                            cm_outcome_sink sink, void *context) {
    enum { STEP_MS = 10, MOST_STEPS = 100 };

    for (relay to = {sink, context, 0, 0}; to.passed < count; to.first = to.passed) {
        uint64_t progress = cm_downloads_progress(downloads);
        cm_run_and_download(downloads, waiting_since_us, pipeline, reports + to.first,
                            count - to.first, pass_on_in_order, &to);
        for (int i = 0;
             to.passed < count && i < MOST_STEPS && cm_downloads_progress(downloads) == progress;
             i++)
            cm_clock_sleep_ms(STEP_MS);
    }
}
