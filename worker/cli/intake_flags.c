#include "cli/intake_flags.h"

#include "cli/source_flags.h"
#include "http/server.h"

const cm_flag cm_flag_tls_cert = {"tls-cert", "FILE",
                                  .help = "serve HTTPS with this certificate chain, in PEM"};
const cm_flag cm_flag_tls_key = {"tls-key", "FILE",
                                 .help = "its private key, unless that is in the same file"};
const cm_flag cm_flag_request_timeout = {"request-timeout", "SECONDS",
                                         .help = "how long a request may stall or trickle (15)"};
const cm_flag cm_flag_max_upload_size = {"max-upload-size", "MIB",
                                         .help = "the largest upload of symbols (4096)"};
const cm_flag cm_flag_client_key = {"client-key", "KEY",
                                    "take reports only with this key; may repeat", .repeats = true};
const cm_flag cm_flag_upload_token = {"upload-token", "SECRET",
                                      "take symbols, and symbolicate, with this token; may repeat",
                                      .repeats = true};

static bool read_keys(const cm_arguments *args, const cm_flag *flag, cm_keys *keys, cm_error *err) {
    cm_texts values = cm_flag_texts(args, flag);
    for (size_t i = 0; i < values.count; i++)
        cm_keys_add(keys, values.items[i]);
    free((void *)values.items);
    return keys->count || !values.count || cm_fail(err, CM_USAGE, "--%s is blank", flag->name);
}

static bool read_server_flags(const cm_arguments *args, cm_intake_config *config, cm_error *err) {
    config->timeout_ms = CM_HTTP_TIMEOUT_MS;
    config->services.upload_mib = 4096;
    config->certificate_file = cm_flag_text(args, &cm_flag_tls_cert, NULL);
    config->key_file = cm_flag_text(args, &cm_flag_tls_key, config->certificate_file);
    if (config->key_file && !config->certificate_file)
        return cm_fail(err, CM_USAGE, "--tls-key needs --tls-cert");
    if (!cm_flag_milliseconds(args, &cm_flag_request_timeout, &config->timeout_ms, err) ||
        !cm_flag_number(args, &cm_flag_max_upload_size, 1, 1 << 20, &config->services.upload_mib,
                        err))
        return false;
    return config->timeout_ms || cm_fail(err, CM_USAGE, "--request-timeout must be more than 0");
}

bool cm_intake_config_init(cm_intake_config *config, const cm_arguments *args,
                           const cm_settings *settings, const cm_stop *stop, cm_error *err) {
    cm_services *services = &config->services;
    if (!read_server_flags(args, config, err) ||
        !read_keys(args, &cm_flag_client_key, &services->client_keys, err) ||
        !read_keys(args, &cm_flag_upload_token, &services->upload_tokens, err))
        return false;
    if (!cm_converter_from_flags(args, &services->converter, err) ||
        !cm_downloads_from_flags(args, stop, &services->downloads, err))
        return false;
    services->store = settings->store;
    services->engine = cm_engine_create(settings);
    return true;
}

void cm_intake_config_deinit(cm_intake_config *config) {
    cm_report_sink_destroy(config->services.sink);
    cm_downloads_destroy(config->services.downloads);
    cm_engine_destroy(config->services.engine);
    cm_keys_deinit(&config->services.client_keys);
    cm_keys_deinit(&config->services.upload_tokens);
}
