// The flags of the intake, which `serve` and `run` share.
#pragma once

#include "cli/arguments.h"
#include "intake/intake.h"

extern const cm_flag cm_flag_tls_cert, cm_flag_tls_key, cm_flag_request_timeout,
    cm_flag_max_upload_size, cm_flag_client_key, cm_flag_upload_token;
#define CM_INTAKE_FLAGS                                                                            \
    &cm_flag_tls_cert, &cm_flag_tls_key, &cm_flag_request_timeout, &cm_flag_max_upload_size,       \
        &cm_flag_client_key, &cm_flag_upload_token

/** Fills all but the addresses and the sink. It borrows the arguments. The caller deinitialises the
 *  configuration, also after a failure, and that destroys the sink too. */
bool cm_intake_config_init(cm_intake_config *config, const cm_arguments *args,
                           const cm_settings *settings, const cm_stop *stop, cm_error *err);
void cm_intake_config_deinit(cm_intake_config *config);
