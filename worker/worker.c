#include <malloc.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/cpus.h"
#include "cli/settings.h"
#include "cli/stop.h"
#include "commands.h"
#include "crew.h"
#include "kafka/pulse.h"
#include "monitor.h"

static const cm_flag flag_group = {"group", "NAME", .help = "the consumer group (crashmill)"};
static const cm_flag flag_threads = {"threads", "N",
                                     .help = "threads that symbolicate (the number of CPUs)"};
static const cm_flag flag_metrics = {"metrics", "HOST:PORT",
                                     .help = "serve /metrics, /healthz and /readyz"};
static const cm_flag flag_exit_when_idle = {"exit-when-idle", "SECONDS",
                                            .help = "stop after this long with no message"};

#define USUAL_GROUP "crashmill"

enum { NEVER = -1, PATIENCE_OF_A_SHORT_RUN_MS = 30000 };

typedef struct {
    const cm_arguments *args;
    cm_setup setup;
    cm_topics topics;
    uint64_t thread_count;
    int64_t idle_limit_ms;
    cm_downloads *downloads;
    cm_consumer *consumer, *waiting_consumer; // The second exists only where its topic does.
    cm_pulse *pulse;                          // Only with --metrics.
    cm_monitor *monitor;
    cm_publisher *publisher;
} worker;

static void worker_deinit(worker *self) {
    cm_monitor_destroy(self->monitor);
    cm_pulse_destroy(self->pulse);
    cm_publisher_destroy(self->publisher);
    cm_consumer_destroy(self->consumer);
    cm_consumer_destroy(self->waiting_consumer);
    cm_downloads_destroy(self->downloads);
    cm_setup_deinit(&self->setup);
}

static bool is_ready(const void *context) {
    const worker *self = context;
    return cm_consumer_is_in_group(self->consumer) && cm_pulse_is_alive(self->pulse) &&
           !cm_stop_is_requested();
}

static bool read_flags(worker *self, cm_error *err) {
    const cm_arguments *args = self->args;
    const char *metrics = cm_flag_text(args, &flag_metrics, NULL);
    const char *group = cm_flag_text(args, &flag_group, USUAL_GROUP);
    return cm_flag_number(args, &flag_threads, 1, 1024, &self->thread_count, err) &&
           cm_flag_milliseconds(args, &flag_exit_when_idle, &self->idle_limit_ms, err) &&
           cm_topics_from_flags(args, &self->topics, err) &&
           cm_setup_init(&self->setup, args, err) &&
           (self->consumer = cm_consumer_create(args, group, false, err)) &&
           cm_downloads_from_flags(args, &self->downloads, err) &&
           (!metrics || ((self->pulse = cm_pulse_create(args, err)) &&
                         (self->monitor = cm_monitor_create(metrics, is_ready, self, err))));
}

static bool prepare_output(worker *self, cm_error *err) {
    unsigned wanted =
        CM_TOPIC_BIT(CM_TOPIC_COUNT) - 1 - (self->downloads ? 0 : CM_TOPIC_BIT(CM_TOPIC_WAITING));
    int64_t patience_ms = self->idle_limit_ms == NEVER ? 0 : PATIENCE_OF_A_SHORT_RUN_MS;
    if (!cm_topics_prepare(self->args, &self->topics, wanted, patience_ms, err))
        return false;
    if (self->topics.largest_message < self->setup.settings.max_result_bytes)
        cm_log(CM_LOG_WARNING,
               "the output topics take only %zu bytes, so larger results will be rejected; lower "
               "--max-result-bytes",
               self->topics.largest_message);
    self->publisher =
        cm_publisher_create(self->args, &self->topics, self->setup.settings.store, err);
    return self->publisher != NULL;
}

// Workers that had sources may have left reports there, so it is read even without any.
static bool prepare_waiting(worker *self, cm_error *err) {
    if (!self->downloads && !(self->topics.existing & CM_TOPIC_BIT(CM_TOPIC_WAITING)))
        return true;
    CM_SCOPED(cm_buf) group = {0}; // Its own, so that a slow download delays no rebalance.
    cm_buf_printf(&group, "%s.waiting", cm_flag_text(self->args, &flag_group, USUAL_GROUP));
    self->waiting_consumer = cm_consumer_create(self->args, cm_buf_cstr(&group), true, err);
    return self->waiting_consumer != NULL;
}

static bool is_idle(const worker *self) {
    int64_t idle_ms = cm_consumer_idle_ms(self->consumer);
    int64_t waiting_idle_ms =
        self->waiting_consumer ? cm_consumer_idle_ms(self->waiting_consumer) : idle_ms;
    return self->idle_limit_ms != NEVER && CM_MIN(idle_ms, waiting_idle_ms) >= self->idle_limit_ms;
}

static bool work_until_stopped(worker *self, cm_error *err) {
    if (self->pulse)
        cm_pulse_watch(self->pulse, self->consumer, self->topics.names[CM_TOPIC_RAW]);
    if (self->pulse && self->waiting_consumer)
        cm_pulse_watch(self->pulse, self->waiting_consumer, self->topics.names[CM_TOPIC_WAITING]);
    CM_AUTO(cm_engine) engine = cm_engine_create(&self->setup.settings);
    cm_crew_plan plan = {self->consumer,  self->topics.names[CM_TOPIC_RAW],
                         engine,          self->publisher,
                         self->downloads, self->thread_count,
                         .forwards = true};
    cm_crew *crew = cm_crew_start(&plan);
    plan.consumer = self->waiting_consumer;
    plan.topic = self->topics.names[CM_TOPIC_WAITING];
    plan.thread_count = 1;
    plan.forwards = false;
    cm_crew *waiting_crew = self->waiting_consumer ? cm_crew_start(&plan) : NULL;
    while (!cm_stop_is_requested() && !is_idle(self))
        cm_clock_sleep_ms(50);
    cm_stop_request();
    bool ok = cm_crew_finish(crew, err);
    return cm_crew_finish(waiting_crew, err) && ok && cm_publisher_check(self->publisher, err);
}

// librdkafka allocates and frees megabytes for each batch. By default glibc would hand them back to
// the kernel each time, and then fault them in again.
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

static int run_worker(const cm_arguments *args) {
    CM_SCOPED(worker)
    self = {.args = args, .thread_count = cm_usable_cpus(), .idle_limit_ms = NEVER};
    cm_error err;
    keep_freed_memory();
    cm_stop_on_signals();
    if (!read_flags(&self, &err))
        return cm_exit_with(&err);
    if (!prepare_output(&self, &err) || !prepare_waiting(&self, &err))
        return cm_stop_is_requested() ? CM_EXIT_DONE : cm_exit_with(&err);
    return work_until_stopped(&self, &err) ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_worker = {
    .name = "worker",
    .summary = "Read reports from Kafka and publish their results.\n"
               "Add workers to one group to share the load. SIGTERM stops one cleanly.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &flag_group, &cm_flag_redis,
                                      &cm_flag_redis_ttl, CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS,
                                      &flag_threads, &flag_metrics, &flag_exit_when_idle, NULL},
    .run = run_worker,
};
