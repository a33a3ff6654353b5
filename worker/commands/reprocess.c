#include "reprocess/reprocess.h"

#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "cli/signals.h"
#include "cli/source_flags.h"
#include "cli/worker_flags.h"
#include "commands/commands.h"

static const cm_flag flag_watch = {"watch", .help = "go on, and run again whenever symbols arrive"};
static const cm_flag flag_rejected = {"rejected",
                                      .help = "run the reports on the rejected topic again"};

static int reprocess(const cm_arguments *args) {
    CM_SCOPED(cm_setup) setup = {0};
    cm_error err;
    cm_stop *stop = cm_stop_on_signals(CM_STOP_CUTS_QUEUE);
    if (!cm_setup_init(&setup, args, &err))
        return cm_exit_with(&err);
    CM_AUTO(cm_queue) queue = cm_queue_from_flags(args, setup.settings.store, &err);
    CM_AUTO(cm_downloads) downloads = NULL;
    if (!queue || !cm_downloads_from_flags(args, stop, &downloads, &err))
        return cm_exit_with(&err);
    CM_SCOPED(cm_arena) arena = {0};
    cm_reprocess_config config = {queue,
                                  &setup.settings,
                                  downloads,
                                  cm_child_environment(args, &arena),
                                  .takes_rejected = cm_flag_is_set(args, &flag_rejected),
                                  .watches = cm_flag_is_set(args, &flag_watch)};
    config.takes_pending = config.watches || !config.takes_rejected;
    if (!cm_hang_timeout_from_flags(args, &config.hang_ms, &err))
        return cm_exit_with(&err);
    return cm_exit_after_work(cm_reprocess_run(&config, stop, &err), &err);
}

const cm_command cm_command_reprocess = {
    .name = "reprocess",
    .summary = "Run failed and provisional crashes again, now that their symbols exist.\n"
               "Give it the same --group, --rules and --user-key as the workers.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &cm_flag_group, &flag_watch, &flag_rejected,
                                      CM_REDIS_FLAGS, CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS,
                                      &cm_flag_hang_timeout, NULL},
    .run = reprocess,
};
