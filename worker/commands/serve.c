#include "cli/intake_flags.h"
#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "cli/signals.h"
#include "cli/source_flags.h"
#include "commands/commands.h"

static const cm_flag flag_listen = {"listen", "HOST:PORT", "where to serve HTTP",
                                    .is_required = true};
static const cm_flag flag_grpc = {"grpc", "HOST:PORT",
                                  .help = "take profile sessions over gRPC here"};
static const cm_flag flag_grpc_timeout = {"grpc-timeout", "SECONDS",
                                          .help = "how long a session may take to arrive (30)"};
static const cm_flag flag_grpc_connections = {"grpc-connections", "N",
                                              .help = "the most gRPC connections at once (256)"};

static bool read_grpc_flags(const cm_arguments *args, cm_grpc_config *config, cm_error *err) {
    *config = (cm_grpc_config){.address = cm_flag_text(args, &flag_grpc, NULL),
                               .timeout_ms = 30000,
                               .most_connections = 256};
    return cm_flag_milliseconds(args, &flag_grpc_timeout, &config->timeout_ms, err) &&
           cm_flag_number(args, &flag_grpc_connections, 1, 10000, &config->most_connections, err);
}

static int serve(const cm_arguments *args) {
    const cm_stop *stop = cm_stop_on_signals(CM_STOP_CUTS_REQUESTS);
    CM_SCOPED(cm_setup) setup = {0};
    CM_SCOPED(cm_intake_config) config = {.address = cm_flag_text(args, &flag_listen, "")};
    cm_error err;
    if (!read_grpc_flags(args, &config.grpc, &err) || !cm_setup_init(&setup, args, &err) ||
        !cm_intake_config_init(&config, args, &setup.settings, stop, &err))
        return cm_exit_with(&err);
    config.services.sink = cm_report_sink_from_flags(args, setup.settings.store, stop, &err);
    cm_intake *intake = config.services.sink ? cm_intake_create(&config, stop, &err) : NULL;
    if (!intake)
        return cm_exit_with(&err);
    cm_stop_await(stop);
    cm_intake_destroy(intake);
    return CM_EXIT_DONE;
}

const cm_command cm_command_serve = {
    .name = "serve",
    .summary = "Take reports and symbols over HTTP, and profiles over gRPC.\n"
               "A report is answered once it is in Kafka or, while Kafka is down, on disk.",
    .flags = (const cm_flag *const[]){&flag_listen, CM_INTAKE_FLAGS, &flag_grpc, &flag_grpc_timeout,
                                      &flag_grpc_connections, CM_REPORT_SINK_FLAGS,
                                      CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS, NULL},
    .run = serve,
};
