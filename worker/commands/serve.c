#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "cli/signals.h"
#include "cli/source_flags.h"
#include "commands/commands.h"
#include "http/server.h"
#include "intake/intake.h"

static const cm_flag flag_listen = {"listen", "HOST:PORT", "where to serve HTTP",
                                    .is_required = true};
static const cm_flag flag_tls_cert = {"tls-cert", "FILE",
                                      .help = "serve HTTPS with this certificate chain, in PEM"};
static const cm_flag flag_tls_key = {"tls-key", "FILE",
                                     .help = "its private key, unless that is in the same file"};
static const cm_flag flag_request_timeout = {
    "request-timeout", "SECONDS", .help = "how long a request may stall or trickle (15)"};
static const cm_flag flag_max_upload_size = {"max-upload-size", "MIB",
                                             .help = "the largest upload of symbols (4096)"};
static const cm_flag flag_grpc = {"grpc", "HOST:PORT",
                                  .help = "take profile sessions over gRPC here"};
static const cm_flag flag_grpc_timeout = {"grpc-timeout", "SECONDS",
                                          .help = "how long a session may take to arrive (30)"};
static const cm_flag flag_grpc_connections = {"grpc-connections", "N",
                                              .help = "the most gRPC connections at once (256)"};
static const cm_flag flag_client_key = {
    "client-key", "KEY", "take reports only with this key; may repeat", .repeats = true};
static const cm_flag flag_upload_token = {
    "upload-token", "SECRET", "take symbols, and symbolicate, with this token; may repeat",
    .repeats = true};

static bool read_keys(const cm_arguments *args, const cm_flag *flag, cm_keys *keys, cm_error *err) {
    cm_texts values = cm_flag_texts(args, flag);
    for (size_t i = 0; i < values.count; i++)
        cm_keys_add(keys, values.items[i]);
    free((void *)values.items);
    return keys->count || !values.count || cm_fail(err, CM_USAGE, "--%s is blank", flag->name);
}

static bool read_server_flags(const cm_arguments *args, cm_intake_config *config, cm_error *err) {
    config->address = cm_flag_text(args, &flag_listen, "");
    config->certificate_file = cm_flag_text(args, &flag_tls_cert, NULL);
    config->key_file = cm_flag_text(args, &flag_tls_key, config->certificate_file);
    config->grpc.address = cm_flag_text(args, &flag_grpc, NULL);
    if (config->key_file && !config->certificate_file)
        return cm_fail(err, CM_USAGE, "--tls-key needs --tls-cert");
    if (!cm_flag_milliseconds(args, &flag_request_timeout, &config->timeout_ms, err) ||
        !cm_flag_number(args, &flag_max_upload_size, 1, 1 << 20, &config->upload_mib, err) ||
        !cm_flag_milliseconds(args, &flag_grpc_timeout, &config->grpc.timeout_ms, err) ||
        !cm_flag_number(args, &flag_grpc_connections, 1, 10000, &config->grpc.most_connections,
                        err))
        return false;
    return config->timeout_ms || cm_fail(err, CM_USAGE, "--request-timeout must be more than 0");
}

static bool open_services(const cm_arguments *args, const cm_stop *stop, cm_setup *setup,
                          cm_services *services, cm_error *err) {
    if (!read_keys(args, &flag_client_key, &services->client_keys, err) ||
        !read_keys(args, &flag_upload_token, &services->upload_tokens, err) ||
        !cm_converter_from_flags(args, &services->converter, err))
        return false;
    if (!cm_setup_init(setup, args, err) ||
        !cm_downloads_from_flags(args, stop, &services->downloads, err))
        return false;
    services->store = setup->settings.store;
    services->engine = cm_engine_create(&setup->settings);
    services->sink = cm_report_sink_from_flags(args, services->store, stop, err);
    return services->sink != NULL;
}

static int serve(const cm_arguments *args) {
    const cm_stop *stop = cm_stop_on_signals(CM_STOP_CUTS_REQUESTS);
    cm_intake_config config = {.timeout_ms = CM_HTTP_TIMEOUT_MS,
                               .upload_mib = 4096,
                               .grpc = {.timeout_ms = 30000, .most_connections = 256}};
    CM_SCOPED(cm_setup) setup = {0};
    cm_error err;
    bool ok = read_server_flags(args, &config, &err) &&
              open_services(args, stop, &setup, &config.services, &err) &&
              cm_intake_run(&config, stop, &err);
    cm_report_sink_destroy(config.services.sink);
    cm_downloads_destroy(config.services.downloads);
    cm_engine_destroy(config.services.engine);
    cm_keys_deinit(&config.services.client_keys);
    cm_keys_deinit(&config.services.upload_tokens);
    return ok ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_serve = {
    .name = "serve",
    .summary = "Take reports and symbols over HTTP, and profiles over gRPC.\n"
               "A report is answered once it is in Kafka or, while Kafka is down, on disk.",
    .flags =
        (const cm_flag *const[]){&flag_listen, &flag_tls_cert, &flag_tls_key, &flag_request_timeout,
                                 &flag_max_upload_size, &flag_grpc, &flag_grpc_timeout,
                                 &flag_grpc_connections, &flag_client_key, &flag_upload_token,
                                 CM_REPORT_SINK_FLAGS, CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS, NULL},
    .run = serve,
};
