#include <inttypes.h>

#include "base/log.h"
#include "cli/queue_flags.h"
#include "commands/commands.h"
#include "queue/local/kept.h"

static const cm_flag flag_rejected = {"rejected", .help = "only those that were set aside"};

static int rerun(const cm_arguments *args) {
    unsigned topics = cm_flag_is_set(args, &flag_rejected)
                          ? 1U << CM_TOPIC_REJECTED
                          : 1U << CM_TOPIC_GROUPED | 1U << CM_TOPIC_PENDING;
    int64_t count = 0;
    cm_error err;
    if (!cm_kept_rerun(cm_flag_text(args, &cm_flag_data, ""), topics, &count, &err))
        return cm_exit_with(&err);
    cm_log(CM_LOG_INFO, "'run' will handle %" PRId64 " report%s again", count,
           count == 1 ? "" : "s");
    return CM_EXIT_DONE;
}

const cm_command cm_command_data_rerun = {
    .name = "data rerun",
    .summary = "Have 'run' handle its kept reports again, under its present rules and symbols.",
    .flags = (const cm_flag *const[]){&cm_flag_data, &flag_rejected, NULL},
    .run = rerun,
};
