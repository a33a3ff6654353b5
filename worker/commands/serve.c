#include <signal.h>

#include "base/clock.h"
#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "cli/signals.h"
#include "commands/commands.h"
#include "intake/grpc/server.h"
#include "intake/routes/routes.h"
#include "intake/server.h"

static const cm_flag flag_client_key = {
    "client-key", "KEY", "take reports only with this key; may repeat", .repeats = true};
static const cm_flag flag_upload_token = {
    "upload-token", "SECRET", "take symbols, and symbolicate, with this token; may repeat",
    .repeats = true};

typedef struct {
    const cm_arguments *args;
    cm_setup setup;
    cm_services shared;
    cm_server *http;
    cm_grpc_server *grpc;
} service;

// Servers end first, because their requests use the rest.
static void service_deinit(service *self) {
    cm_grpc_destroy(self->grpc);
    cm_server_destroy(self->http);
    cm_report_sink_destroy(self->shared.sink);
    cm_downloads_destroy(self->shared.downloads);
    cm_engine_destroy(self->shared.engine);
    cm_keys_deinit(&self->shared.client_keys);
    cm_keys_deinit(&self->shared.upload_tokens);
    cm_setup_deinit(&self->setup);
}

static bool start(service *self, cm_error *err) {
    const cm_arguments *args = self->args;
    cm_services *shared = &self->shared;
    if (!cm_keys_init(&shared->client_keys, args, &flag_client_key, err) ||
        !cm_keys_init(&shared->upload_tokens, args, &flag_upload_token, err) ||
        !cm_limits_from_flags(args, &shared->conversion, err) ||
        !cm_setup_init(&self->setup, args, err) ||
        !cm_downloads_from_flags(args, cm_process_stop(), &shared->downloads, err) ||
        !(shared->sink =
              cm_report_sink_from_flags(args, self->setup.settings.store, cm_process_stop(), err)))
        return false;
    shared->store = self->setup.settings.store;
    shared->store_location = cm_flag_text(args, &cm_flag_store, "");
    shared->engine = cm_engine_create(&self->setup.settings);
    return cm_grpc_from_flags(args, shared->sink, &shared->client_keys, &self->grpc, err) &&
           (self->http = cm_server_create(args, cm_routes, shared, err)) != NULL;
}

static int serve(const cm_arguments *args) {
    CM_SCOPED(service) self = {.args = args};
    cm_error err;
    signal(SIGCHLD, SIG_DFL); // If our parent ignored it, no converter's status would reach us.
    cm_stop_on_signals(CM_STOP_CUTS_REQUESTS);
    if (!start(&self, &err))
        return cm_exit_with(&err);
    while (!cm_stop_is_requested(cm_process_stop()))
        cm_clock_sleep_ms(50);
    return CM_EXIT_DONE;
}

const cm_command cm_command_serve = {
    .name = "serve",
    .summary = "Take reports and symbols over HTTP, and profiles over gRPC.\n"
               "A report is answered once it is in Kafka or, while Kafka is down, on disk.",
    .flags = (const cm_flag *const[]){CM_SERVER_FLAGS, CM_GRPC_FLAGS, &flag_client_key,
                                      &flag_upload_token, CM_REPORT_SINK_FLAGS, CM_PIPELINE_FLAGS,
                                      CM_SOURCE_FLAGS, NULL},
    .run = serve,
};
