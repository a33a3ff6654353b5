#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/settings.h"
#include "cli/signals.h"
#include "cli/source_flags.h"
#include "commands/commands.h"
#include "consume/retention.h"
#include "consume/worker_pool.h"
#include "http/monitor.h"
#include "process/cpus.h"
#include "process/heap.h"
#include "queue/kafka/lag_monitor.h"

static const cm_flag flag_threads = {"threads", "N",
                                     .help = "threads that symbolicate (the number of CPUs)"};
static const cm_flag flag_metrics = {"metrics", "HOST:PORT",
                                     .help = "serve /metrics, /healthz and /readyz"};
static const cm_flag flag_exit_when_idle = {"exit-when-idle", "SECONDS",
                                            .help = "stop after this long with no message"};
static const cm_flag flag_hang_timeout = {"hang-timeout", "SECONDS",
                                          .help = "the longest that one report may take (30)"};

enum { NEVER = -1, PATIENCE_OF_A_SHORT_RUN_MS = 30000, USUAL_HANG_MS = 30000, STEP_MS = 50 };
enum { BUFFER_BYTES = 144 << 20 }; // What a busy worker usually needs beside its caches.

typedef struct {
    const cm_arguments *args;
    cm_setup setup;
    cm_stamp stamp;
    cm_topics topics;
    uint64_t thread_count;
    int64_t idle_limit_ms, hang_ms;
    const char *group;
    char *waiting_group; // Its own, so that a slow download delays no rebalance.
    cm_poison_check *trials;
    cm_downloads *downloads;
    cm_consumer *consumer, *waiting_consumer; // The second exists only where its topic does.
    cm_lag_monitor *monitor_of_lag;           // Only with --metrics.
    cm_monitor *monitor;
    cm_retention *retention;
    cm_publisher *publisher;
} worker;

static void worker_deinit(worker *self) {
    cm_retention_destroy(self->retention);
    cm_monitor_destroy(self->monitor);
    cm_lag_monitor_destroy(self->monitor_of_lag);
    cm_publisher_destroy(self->publisher);
    cm_consumer_destroy(self->consumer);
    cm_consumer_destroy(self->waiting_consumer);
    cm_downloads_destroy(self->downloads);
    cm_poison_check_destroy(self->trials);
    free(self->waiting_group);
    cm_setup_deinit(&self->setup);
}

static bool is_ready(const void *context) {
    const worker *self = context;
    return cm_consumer_is_in_group(self->consumer) &&
           cm_lag_monitor_is_alive(self->monitor_of_lag) &&
           !cm_stop_is_requested(cm_process_stop());
}

static bool read_flags(worker *self, cm_error *err) {
    const cm_arguments *args = self->args;
    const char *metrics = cm_flag_text(args, &flag_metrics, NULL);
    self->group = cm_flag_text(args, &cm_flag_group, CM_DEFAULT_GROUP);
    self->waiting_group = cm_format("%s.waiting", self->group);
    bool ok =
        cm_flag_number(args, &flag_threads, 1, 1024, &self->thread_count, err) &&
        cm_flag_milliseconds(args, &flag_exit_when_idle, &self->idle_limit_ms, err) &&
        cm_flag_milliseconds(args, &flag_hang_timeout, &self->hang_ms, err) &&
        (self->hang_ms >= 1000 || cm_fail(err, CM_USAGE, "--hang-timeout is at least 1 second")) &&
        cm_topics_from_flags(args, &self->topics, err) && cm_setup_init(&self->setup, args, err);
    if (!ok)
        return false;
    self->stamp = cm_stamp_of_settings(&self->setup.settings);
    return (self->consumer = cm_consumer_create(args, self->group, &self->stamp, false, err)) &&
           (self->retention = cm_retention_create(args, self->setup.settings.store, err)) &&
           cm_downloads_from_flags(args, cm_process_stop(), &self->downloads, err) &&
           (!metrics || ((self->monitor_of_lag = cm_lag_monitor_create(args, err)) &&
                         (self->monitor = cm_monitor_create(metrics, is_ready, self, err))));
}

static bool prepare_output(worker *self, cm_error *err) {
    unsigned wanted =
        CM_TOPIC_BIT(CM_TOPIC_COUNT) - 1 - (self->downloads ? 0 : CM_TOPIC_BIT(CM_TOPIC_WAITING));
    int64_t timeout_ms = self->idle_limit_ms == NEVER ? 0 : PATIENCE_OF_A_SHORT_RUN_MS;
    if (!cm_topics_prepare(self->args, &self->topics, wanted, timeout_ms, err))
        return false;
    if (self->topics.largest_message < self->setup.settings.max_result_bytes)
        cm_log(CM_LOG_WARNING,
               "the output topics take only %zu bytes, so larger results will be rejected; lower "
               "--max-result-bytes",
               self->topics.largest_message);
    self->publisher = cm_publisher_create(self->args, &self->topics, self->setup.settings.store,
                                          &self->stamp, err);
    return self->publisher != NULL;
}

// Workers that had sources may have left reports there, so it is read even without any.
static bool prepare_waiting(worker *self, cm_error *err) {
    if (!self->downloads && !(self->topics.existing & CM_TOPIC_BIT(CM_TOPIC_WAITING)))
        return true;
    self->waiting_consumer =
        cm_consumer_create(self->args, self->waiting_group, &self->stamp, true, err);
    return self->waiting_consumer != NULL;
}

static bool is_idle(const worker *self) {
    int64_t idle_ms = cm_consumer_idle_ms(self->consumer);
    int64_t waiting_idle_ms =
        self->waiting_consumer ? cm_consumer_idle_ms(self->waiting_consumer) : idle_ms;
    return self->idle_limit_ms != NEVER && CM_MIN(idle_ms, waiting_idle_ms) >= self->idle_limit_ms;
}

static cm_worker_pool *start_crew(const worker *self, cm_engine *engine, cm_topic topic) {
    bool is_input = topic == CM_TOPIC_RAW;
    cm_worker_pool_plan plan = {.consumer = is_input ? self->consumer : self->waiting_consumer,
                                .topic = self->topics.names[topic],
                                .engine = engine,
                                .publisher = self->publisher,
                                .downloads = self->downloads,
                                .trials = self->trials,
                                .thread_count = is_input ? self->thread_count : 1,
                                .forwards = is_input};
    if (!plan.consumer)
        return NULL;
    if (self->monitor_of_lag)
        cm_lag_monitor_watch(self->monitor_of_lag, plan.consumer, plan.topic);
    if (cm_flag_is_set(self->args, &cm_flag_exactly_once))
        plan.committer =
            cm_committer_start(self->args, &self->topics, self->setup.settings.store, plan.consumer,
                               is_input ? self->group : self->waiting_group);
    return cm_worker_pool_start(&plan);
}

// A thread cannot be ended, but the process can. Its partitions' next owner then finds the report.
static void exit_if_hung(const worker *self, cm_worker_pool *crew) {
    if (cm_worker_pool_stuck_ms(crew, STEP_MS) < self->hang_ms)
        return;
    cm_log(CM_LOG_ERROR, "a report has taken longer than --hang-timeout, so this worker exits; "
                         "the next one will try it in a child process");
    _exit(CM_EXIT_FAILED);
}

static bool work_until_stopped(worker *self, cm_error *err) {
    CM_AUTO(cm_engine) engine = cm_engine_create(&self->setup.settings);
    self->trials = cm_poison_check_create(self->args, self->hang_ms);
    cm_worker_pool *crew = start_crew(self, engine, CM_TOPIC_RAW);
    cm_worker_pool *waiting_crew = start_crew(self, engine, CM_TOPIC_WAITING);
    while (!cm_stop_is_requested(cm_process_stop()) && !is_idle(self)) {
        cm_clock_sleep_ms(STEP_MS);
        exit_if_hung(self, crew);
        exit_if_hung(self, waiting_crew);
        cm_poison_check_tidy(self->trials);
        cm_heap_trim_above(self->setup.settings.memory_bytes + BUFFER_BYTES);
    }
    cm_stop_request(cm_process_stop());
    bool ok = cm_worker_pool_finish(crew, err);
    return cm_worker_pool_finish(waiting_crew, err) && ok &&
           cm_publisher_check(self->publisher, err);
}

static int run_trial_child(const cm_arguments *args) {
    CM_SCOPED(cm_setup) setup = {0};
    cm_error err;
    if (!cm_setup_init(&setup, args, &err))
        return cm_exit_with(&err);
    cm_poison_check_serve(&setup.settings);
    return CM_EXIT_DONE;
}

static int run_worker(const cm_arguments *args) {
    if (cm_flag_is_set(args, &cm_flag_trial_child))
        return run_trial_child(args);
    CM_SCOPED(worker)
    self = {.args = args,
            .thread_count = cm_usable_cpus(),
            .idle_limit_ms = NEVER,
            .hang_ms = USUAL_HANG_MS};
    cm_error err;
    cm_heap_keep_freed();
    cm_stop_on_signals(CM_STOP_CUTS_KAFKA);
    if (!read_flags(&self, &err))
        return cm_exit_with(&err);
    if (!prepare_output(&self, &err) || !prepare_waiting(&self, &err))
        return cm_stop_is_requested(cm_process_stop()) ? CM_EXIT_DONE : cm_exit_with(&err);
    return work_until_stopped(&self, &err) ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_worker = {
    .name = "worker",
    .summary = "Read reports from Kafka and publish their results.\n"
               "Add workers to one group to share the load. SIGTERM stops one cleanly.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &cm_flag_group, CM_REDIS_FLAGS,
                                      CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS, &flag_threads,
                                      &flag_metrics, &cm_flag_exactly_once, &flag_exit_when_idle,
                                      &cm_flag_report_retention, &flag_hang_timeout,
                                      &cm_flag_trial_child, NULL},
    .run = run_worker,
};
