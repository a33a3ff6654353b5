#include "consume/worker.h"

#include <unistd.h>

#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "cli/signals.h"
#include "cli/source_flags.h"
#include "commands/commands.h"
#include "process/cpus.h"
#include "process/heap.h"

static const cm_flag flag_threads = {"threads", "N",
                                     .help = "threads that symbolicate (the number of CPUs)"};
static const cm_flag flag_metrics = {"metrics", "HOST:PORT",
                                     .help = "serve /metrics, /healthz and /readyz"};
static const cm_flag flag_exit_when_idle = {"exit-when-idle", "SECONDS",
                                            .help = "stop after this long with no message"};
static const cm_flag flag_report_retention = {
    "report-retention", "DAYS",
    .help = "remove large reports from the store after this long; 0 is never (38)"};
static const cm_flag flag_hang_timeout = {"hang-timeout", "SECONDS",
                                          .help = "the longest that one report may take (30)"};
static const cm_flag flag_trial_child = {
    "trial-child", .help = "internal: try suspect reports for the worker that started this one"};

static bool read_flags(const cm_arguments *args, cm_worker_config *config, cm_error *err) {
    // A report may wait for a week on the input topic, and then for 30 days for its symbols.
    uint64_t threads = cm_usable_cpus(), days = 38;
    *config = (cm_worker_config){.metrics_address = cm_flag_text(args, &flag_metrics, NULL),
                                 .idle_limit_ms = CM_NEVER,
                                 .hang_ms = 30000};
    if (!cm_flag_number(args, &flag_threads, 1, 1024, &threads, err) ||
        !cm_flag_number(args, &flag_report_retention, 0, 3650, &days, err) ||
        !cm_flag_milliseconds(args, &flag_exit_when_idle, &config->idle_limit_ms, err) ||
        !cm_flag_milliseconds(args, &flag_hang_timeout, &config->hang_ms, err))
        return false;
    config->thread_count = threads;
    config->retention_days = (unsigned)days;
    return config->hang_ms >= 1000 || cm_fail(err, CM_USAGE, "--hang-timeout is at least 1 second");
}

static int run_worker(const cm_arguments *args) {
    CM_SCOPED(cm_setup) setup = {0};
    cm_worker_config config;
    cm_error err;
    if (!read_flags(args, &config, &err) || !cm_setup_init(&setup, args, &err))
        return cm_exit_with(&err);
    if (cm_flag_is_set(args, &flag_trial_child)) {
        cm_worker_serve_poison_check(&setup.settings);
        return CM_EXIT_DONE;
    }
    cm_heap_keep_freed();
    cm_stop *stop = cm_stop_on_signals(CM_STOP_CUTS_KAFKA);
    CM_AUTO(cm_queue) queue = cm_queue_from_flags(args, setup.settings.store, &err);
    CM_AUTO(cm_downloads) downloads = NULL;
    if (!queue || !cm_downloads_from_flags(args, stop, &downloads, &err))
        return cm_exit_with(&err);
    CM_SCOPED(cm_arena) arena = {0};
    config.queue = queue;
    config.settings = &setup.settings;
    config.downloads = downloads;
    config.child_environment = cm_child_environment(args, &arena);
    cm_worker_end end = cm_worker_run(&config, stop, &err);
    if (end == CM_WORKER_STUCK)
        _exit(cm_exit_with(&err));
    return end == CM_WORKER_DONE ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_worker = {
    .name = "worker",
    .summary = "Read reports from Kafka and publish their results.\n"
               "Add workers to one group to share the load. SIGTERM stops one cleanly.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &cm_flag_group, CM_REDIS_FLAGS,
                                      CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS, &flag_threads,
                                      &flag_metrics, &cm_flag_exactly_once, &flag_exit_when_idle,
                                      &flag_report_retention, &flag_hang_timeout, &flag_trial_child,
                                      NULL},
    .run = run_worker,
};
