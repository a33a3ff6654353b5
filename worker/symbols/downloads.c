#include "symbols/downloads.h"

#include <sys/queue.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "base/waiting.h"
#include "process/lock.h"

enum {
    AT_ONCE = 8,
    REMEMBER_SECONDS = 600,
    FOUND_SECONDS = 10, // By then the store answers for it.
    UNAVAILABLE_SECONDS = 2,
    BAD_SECONDS = 8, // Long enough to spare a burst of crashes a download each. It doubles.
    FAILURES_TO_BREAK = 3,
    BROKEN_SECONDS = 30,
    MOST_REMEMBERED = 100000,
    LONGEST_WAIT_MS = 1000, // The symbols may reach the store in another way.
};

typedef struct download {
    STAILQ_ENTRY(download) link;
    cm_str key; // In `keys`. It holds all that a source needs to know of the image.
    cm_symbols_state state;
    int64_t ended_at_us, bad_seconds;
} download;

// A source that keeps giving no answer is left alone for a while.
typedef struct {
    _Atomic int failures_in_a_row;
    _Atomic int64_t broken_until_ms;
} circuit_breaker;

struct cm_downloads {
    cm_stop *stop;
    cm_store *store;
    cm_sources sources;
    circuit_breaker *breakers;
    _Atomic uint64_t ended_count;
    pthread_t threads[AT_ONCE];
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_ended;
    CM_VEC(download *) all;
    cm_string_set keys; // Numbered as `all` is, from 1.
    STAILQ_HEAD(, download) queue;
    size_t forget_at;
};

typedef struct {
    cm_downloads *downloads;
    int64_t since_us;
} lookup_context;

static void write_key(const cm_image *image, cm_buf *key) {
    cm_buf_add_sized(key, image->id);
    cm_buf_add_sized(key, image->code_id);
    cm_buf_add_sized(key, image->name);
    cm_buf_add_sized(key, cm_str_clip(cm_str_base_name(image->debug_file), CM_MAX_NAME_BYTES));
    cm_buf_add_char(key, (char)image->wants_unwind);
}

static cm_image read_key(cm_str key) {
    cm_cursor fields = cm_cursor_over(key);
    cm_image image = {.id = cm_cursor_sized(&fields)};
    image.code_id = cm_cursor_sized(&fields);
    image.name = cm_cursor_sized(&fields);
    image.debug_file = cm_cursor_sized(&fields);
    image.wants_unwind = cm_cursor_u8(&fields);
    return image;
}

static cm_symbols_state try_source(cm_downloads *downloads, size_t source, const cm_image *image,
                                   download *each) {
    circuit_breaker *breaker = &downloads->breakers[source];
    if (cm_clock_ms() < breaker->broken_until_ms)
        return CM_SYMBOLS_UNAVAILABLE;
    cm_error err;
    bool ok = cm_converter_fetch(&downloads->sources, source, image, downloads->stop, &err);
    cm_symbols_state state = ok                           ? CM_SYMBOLS_FOUND
                             : err.code == CM_NOT_FOUND   ? CM_SYMBOLS_MISSING
                             : err.code == CM_UNAVAILABLE ? CM_SYMBOLS_UNAVAILABLE
                                                          : CM_SYMBOLS_BAD;
    (*cm_metrics_counter("Requests to symbol servers, by result.",
                         "crashmill_downloads_total{result=\"%s\"}",
                         cm_symbols_state_name(state)))++;
    if (state > CM_SYMBOLS_FOUND && !cm_stop_is_requested(downloads->stop))
        cm_log(CM_LOG_WARNING, "source %zu, for %.*s: %s", source + 1, CM_STR_ARG(image->name),
               err.text);
    if (!ok && err.code == CM_TOO_LARGE) // It will be no smaller soon, and each try costs much.
        each->bad_seconds = REMEMBER_SECONDS;
    if (ok || !err.no_response) // An error for one image says nothing about the next.
        breaker->failures_in_a_row = 0;
    else if (++breaker->failures_in_a_row >= FAILURES_TO_BREAK)
        breaker->broken_until_ms = cm_clock_ms() + BROKEN_SECONDS * 1000L;
    return state;
}

// An image is missing only if every source says so.
static cm_symbols_state try_sources(cm_downloads *downloads, const cm_image *image,
                                    download *each) {
    cm_symbols_state worst = CM_SYMBOLS_MISSING;
    for (size_t i = 0; i < downloads->sources.texts.count; i++) {
        // The child makes no store.
        cm_error err;
        if (!cm_store_prepare(downloads->store, &err)) {
            cm_log(CM_LOG_WARNING, "%.*s is not downloaded: %s", CM_STR_ARG(image->name), err.text);
            return CM_SYMBOLS_UNAVAILABLE;
        }
        cm_symbols_state state = try_source(downloads, i, image, each);
        if (state == CM_SYMBOLS_FOUND)
            return state;
        worst = CM_MAX(worst, state);
    }
    if (worst == CM_SYMBOLS_BAD)
        each->bad_seconds = CM_MIN(CM_MAX(2 * each->bad_seconds, BAD_SECONDS), REMEMBER_SECONDS);
    return worst;
}

static void *download_until_stopped(void *context) {
    cm_downloads *downloads = context;
    CM_LOCK(&downloads->lock);
    while (!cm_stop_is_requested(downloads->stop)) {
        download *each = STAILQ_FIRST(&downloads->queue);
        if (!each) {
            pthread_cond_wait(&downloads->has_work, &downloads->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&downloads->queue, link);
        CM_SCOPED(cm_arena) arena = {0}; // `keys` may be rebuilt meanwhile.
        cm_image image = read_key(cm_arena_copy(&arena, each->key));
        pthread_mutex_unlock(&downloads->lock);
        cm_symbols_state state = try_sources(downloads, &image, each);
        pthread_mutex_lock(&downloads->lock);
        // A download that we cut short says nothing about its source.
        if (!cm_stop_is_requested(downloads->stop))
            each->state = state;
        each->ended_at_us = cm_clock_wall_us();
        downloads->ended_count++;
        pthread_cond_broadcast(&downloads->has_ended);
    }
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

static cm_symbols_state look_up(const cm_image *image, void *context) {
    const lookup_context *lookup = context;
    cm_downloads *downloads = lookup->downloads;
    CM_SCOPED(cm_buf) key = {0};
    write_key(image, &key);
    CM_LOCK(&downloads->lock);
    if (downloads->all.count >= downloads->forget_at)
        forget_older_half(downloads);
    uint32_t number = cm_string_set_add(&downloads->keys, cm_buf_str(&key));
    bool is_new = number > downloads->all.count;
    if (is_new)
        CM_VEC_PUSH(&downloads->all, cm_alloc(1, sizeof(download)));
    download *each = downloads->all.items[number - 1];
    each->key = cm_string_set_get(&downloads->keys, number);
    if (is_new || !still_holds(each, lookup->since_us)) {
        each->state = CM_SYMBOLS_AWAITED;
        STAILQ_INSERT_TAIL(&downloads->queue, each, link);
        pthread_cond_signal(&downloads->has_work);
    }
    return each->state;
}

cm_downloads *cm_downloads_create(cm_sources *sources, const cm_stop *stop, cm_error *err) {
    cm_store *store = cm_store_create(sources->converter.store, err);
    if (!store)
        return NULL;
    cm_downloads *self = cm_alloc(1, sizeof *self);
    *self = (cm_downloads){.stop = cm_stop_create(stop),
                           .store = store,
                           .sources = *sources,
                           .breakers = cm_alloc(sources->texts.count, sizeof(circuit_breaker)),
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .has_work = PTHREAD_COND_INITIALIZER,
                           .has_ended = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&self->queue);
    sources->texts = (cm_texts){0};
    for (size_t i = 0; i < AT_ONCE; i++)
        self->threads[i] = cm_thread_start(download_until_stopped, self);
    return self;
}

void cm_downloads_destroy(cm_downloads *downloads) {
    if (!downloads)
        return;
    pthread_mutex_lock(&downloads->lock);
    cm_stop_request(downloads->stop);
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
    cm_stop_destroy(downloads->stop);
    free(downloads);
}

uint64_t cm_downloads_progress(const cm_downloads *downloads) {
    return downloads ? downloads->ended_count : 0;
}

void cm_run_and_download(cm_downloads *downloads, int64_t waiting_since_us, cm_pipeline *pipeline,
                         const cm_str *reports, size_t count, cm_outcome_sink sink, void *context) {
    lookup_context lookup = {downloads, waiting_since_us};
    cm_pipeline_set_sources(pipeline, downloads ? look_up : NULL, &lookup);
    cm_pipeline_run(pipeline, reports, count, sink, context);
    cm_pipeline_set_sources(pipeline, NULL, NULL);
}

typedef struct {
    cm_outcome_sink sink;
    void *context;
    const cm_stop *stop;
    size_t first, passed;
} ordered_sink;

// Stops at the first report that waits, so that outcomes keep their order.
static void pass_on_in_order(size_t index, const cm_outcome *outcome, void *context) {
    ordered_sink *to = context;
    if (to->first + index != to->passed || (outcome->is_waiting && !cm_stop_is_requested(to->stop)))
        return;
    to->sink(to->passed, outcome, to->context);
    to->passed++;
}

static void await_progress(cm_downloads *downloads, uint64_t progress) {
    int64_t end_ms = cm_clock_ms() + LONGEST_WAIT_MS;
    const struct timespec end = {end_ms / 1000, end_ms % 1000 * 1000000};
    CM_LOCK(&downloads->lock);
    if (downloads->ended_count == progress)
        pthread_cond_clockwait(&downloads->has_ended, &downloads->lock, CLOCK_MONOTONIC, &end);
}

void cm_run_after_downloads(cm_downloads *downloads, int64_t waiting_since_us,
                            cm_pipeline *pipeline, const cm_str *reports, size_t count,
                            cm_outcome_sink sink, void *context) {
    ordered_sink to = {sink, context, .stop = downloads ? downloads->stop : NULL};
    for (; to.passed < count; to.first = to.passed) {
        uint64_t progress = cm_downloads_progress(downloads);
        cm_run_and_download(downloads, waiting_since_us, pipeline, reports + to.first,
                            count - to.first, pass_on_in_order, &to);
        cm_waiting_begin();
        if (downloads && to.passed < count)
            await_progress(downloads, progress);
        cm_waiting_end();
    }
}
