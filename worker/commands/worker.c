#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "cli/signals.h"
#include "cli/source_flags.h"
#include "cli/worker_flags.h"
#include "commands/commands.h"
#include "process/heap.h"

static const cm_flag flag_exit_when_idle = {"exit-when-idle", "SECONDS",
                                            .help = "stop after this long with no message"};
static const cm_flag flag_report_retention = {
    "report-retention", "DAYS",
    .help = "remove large reports from the store after this long; 0 is never (38)"};
static const cm_flag flag_trial_child = {
    "trial-child", .help = "internal: try suspect reports for the worker that started this one"};

static bool read_flags(const cm_arguments *args, cm_worker_config *config, cm_error *err) {
    // A report may wait for a week on the input topic, and then for 30 days for its symbols.
    uint64_t days = 38;
    if (!cm_worker_config_from_flags(args, config, err) ||
        !cm_flag_number(args, &flag_report_retention, 0, 3650, &days, err))
        return false;
    config->retention_days = (unsigned)days;
    return cm_flag_milliseconds(args, &flag_exit_when_idle, &config->idle_limit_ms, err);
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
    cm_stop *stop = cm_stop_on_signals(CM_STOP_CUTS_QUEUE);
    CM_AUTO(cm_queue) queue = cm_queue_from_flags(args, setup.settings.store, &err);
    CM_AUTO(cm_downloads) downloads = NULL;
    if (!queue || !cm_downloads_from_flags(args, stop, &downloads, &err))
        return cm_exit_with(&err);
    CM_SCOPED(cm_arena) arena = {0};
    config.queue = queue;
    config.settings = &setup.settings;
    config.downloads = downloads;
    config.child_environment = cm_child_environment(args, &arena);
    return cm_exit_after_work(cm_worker_run(&config, stop, &err), &err);
}

const cm_command cm_command_worker = {
    .name = "worker",
    .summary = "Read reports from Kafka and publish their results.\n"
               "Add workers to one group to share the load. SIGTERM stops one cleanly.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &cm_flag_group, CM_REDIS_FLAGS,
                                      CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS, &cm_flag_threads,
                                      &cm_flag_metrics, &cm_flag_exactly_once, &flag_exit_when_idle,
                                      &flag_report_retention, &cm_flag_hang_timeout,
                                      &flag_trial_child, NULL},
    .run = run_worker,
};
