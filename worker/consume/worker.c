#include "consume/worker.h"

#include "base/clock.h"
#include "consume/retention.h"
#include "consume/use_log.h"
#include "consume/worker_pool.h"
#include "http/monitor.h"
#include "process/heap.h"

enum { SHORT_RUN_CONNECT_MS = 30000, STEP_MS = 50, FINISH_MS = 25000 };
enum { BUFFER_BYTES = 144 << 20 }; // What a busy worker usually needs beside its caches.
enum { CHILD_CACHE_BYTES = 32 << 20 };

typedef struct {
    const cm_worker_config *config;
    cm_stop *stop;
    cm_stamp stamp;
    cm_monitor *monitor;
    _Atomic(cm_inbox *) inbox; // NULL until the queue has answered.
    cm_engine *engine;
    cm_poison_check *poison_check;
    cm_retention *retention;
    cm_use_log *use_log;
    cm_worker_pool *pool;
} worker;

static bool is_ready(const void *context) {
    const worker *self = context;
    cm_inbox *inbox = self->inbox;
    return inbox && inbox->is_ready(inbox) && !cm_stop_is_requested(self->stop);
}

static bool start(worker *self, cm_error *err) {
    const cm_worker_config *config = self->config;
    if (config->metrics_address) {
        self->monitor = cm_monitor_create(config->metrics_address, is_ready, self, err);
        if (!self->monitor)
            return false;
    }
    self->retention =
        cm_retention_create(config->settings->store, config->retention_days, self->stop);
    const cm_inbox_config inbox = {
        .stamp = &self->stamp,
        .max_result_bytes = config->settings->max_result_bytes,
        .uses_waiting_topic = config->downloads != NULL,
        .has_remote_store = cm_store_remote_name(config->settings->store) != NULL,
        .has_metrics = self->monitor != NULL,
        .connect_timeout_ms = config->idle_limit_ms == CM_NEVER ? 0 : SHORT_RUN_CONNECT_MS};
    self->inbox = config->queue->open_inbox(config->queue, &inbox, self->stop, err);
    if (!self->inbox)
        return false;
    self->use_log = cm_use_log_create(config->settings->store);
    self->engine = cm_engine_create(config->settings);
    self->poison_check =
        cm_poison_check_create(config->child_environment, config->hang_ms, self->stop);
    const cm_worker_pool_config pool = {self->inbox,        self->engine, config->downloads,
                                        self->poison_check, &self->stamp, config->thread_count,
                                        self->stop};
    self->pool = cm_worker_pool_create(&pool);
    return true;
}

// Returns once the pool has ended, and fails if it never will.
static bool supervise(worker *self, cm_error *err) {
    const cm_worker_config *config = self->config;
    cm_inbox *inbox = self->inbox;
    for (int64_t stopping_ms = 0; !cm_worker_pool_has_ended(self->pool);) {
        cm_clock_sleep_ms(STEP_MS);
        if (cm_worker_pool_stuck_ms(self->pool, STEP_MS) >= config->hang_ms)
            return cm_fail(err, CM_UNAVAILABLE,
                           "a report has taken longer than --hang-timeout, so this worker exits; "
                           "the next one will try it in a child process");
        stopping_ms += cm_stop_is_requested(self->stop) ? STEP_MS : 0;
        if (stopping_ms > FINISH_MS)
            return cm_fail(err, CM_UNAVAILABLE,
                           "stopped before the queue confirmed everything; what was not committed "
                           "will be read again");
        if (config->idle_limit_ms != CM_NEVER && inbox->idle_ms(inbox) >= config->idle_limit_ms)
            cm_stop_request(self->stop);
        cm_poison_check_end_idle_child(self->poison_check);
        cm_heap_trim_above(config->settings->memory_bytes + BUFFER_BYTES);
    }
    return true;
}

cm_worker_end cm_worker_run(const cm_worker_config *config, const cm_stop *stop, cm_error *err) {
    worker *self = cm_alloc(1, sizeof *self);
    *self = (worker){config, cm_stop_create(stop), .stamp = cm_stamp_of_settings(config->settings)};
    bool ok = start(self, err);
    if (ok && !supervise(self, err))
        return CM_WORKER_STUCK; // NOLINT(clang-analyzer-unix.Malloc): its threads still use it.
    ok |= cm_stop_is_requested(stop); // Being stopped while it waits for the queue is no failure.
    cm_worker_pool_destroy(self->pool);
    cm_monitor_destroy(self->monitor);
    cm_inbox *inbox = self->inbox;
    if (inbox)
        ok = inbox->close(inbox, err);
    cm_retention_destroy(self->retention);
    cm_use_log_destroy(self->use_log);
    cm_poison_check_destroy(self->poison_check);
    cm_engine_destroy(self->engine);
    cm_stop_destroy(self->stop);
    free(self);
    return ok ? CM_WORKER_DONE : CM_WORKER_FAILED;
}

static void discard(size_t index, const cm_outcome *outcome, void *context) {
    (void)index;
    (void)outcome;
    (void)context;
}

static void try_report(cm_str report, void *pipeline) {
    cm_pipeline_run(pipeline, &report, 1, discard, NULL);
}

void cm_worker_serve_poison_check(const cm_settings *settings) {
    cm_settings own = *settings;
    own.redis = NULL; // A cached answer would skip the very work that is being tried.
    own.memory_bytes = CM_MIN(own.memory_bytes, CHILD_CACHE_BYTES);
    CM_AUTO(cm_engine) engine = cm_engine_create(&own);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    cm_poison_check_serve(try_report, pipeline);
}
