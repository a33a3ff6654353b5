#include "cli/worker_flags.h"

#include <unistd.h>

#include "cli/command.h"
#include "process/cpus.h"

const cm_flag cm_flag_threads = {"threads", "N",
                                 .help = "threads that symbolicate (the number of CPUs)"};
const cm_flag cm_flag_metrics = {"metrics", "HOST:PORT",
                                 .help = "serve /metrics, /healthz and /readyz"};
const cm_flag cm_flag_hang_timeout = {"hang-timeout", "SECONDS",
                                      .help = "the longest that one report may take (30)"};

bool cm_hang_timeout_from_flags(const cm_arguments *args, int64_t *hang_ms, cm_error *err) {
    *hang_ms = 30000;
    return cm_flag_milliseconds(args, &cm_flag_hang_timeout, hang_ms, err) &&
           (*hang_ms >= 1000 || cm_fail(err, CM_USAGE, "--hang-timeout is at least 1 second"));
}

bool cm_worker_config_from_flags(const cm_arguments *args, cm_worker_config *config,
                                 cm_error *err) {
    uint64_t threads = cm_usable_cpus();
    if (!cm_flag_number(args, &cm_flag_threads, 1, 1024, &threads, err))
        return false;
    *config = (cm_worker_config){.metrics_address = cm_flag_text(args, &cm_flag_metrics, NULL),
                                 .thread_count = threads,
                                 .idle_limit_ms = CM_NEVER};
    return cm_hang_timeout_from_flags(args, &config->hang_ms, err);
}

int cm_exit_after_work(cm_worker_end end, const cm_error *err) {
    if (end == CM_WORKER_STUCK)
        _exit(cm_exit_with(err));
    return end == CM_WORKER_DONE ? CM_EXIT_DONE : cm_exit_with(err);
}
