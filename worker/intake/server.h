// The intake's HTTP server: its flags, its limits on bodies, and the turns that routes take.
#pragma once

#include "cli/arguments.h"
#include "intake/router.h"

extern const cm_flag cm_flag_intake_listen, cm_flag_tls_cert, cm_flag_tls_key,
    cm_flag_request_timeout, cm_flag_max_upload_size;
#define CM_SERVER_FLAGS                                                                            \
    &cm_flag_intake_listen, &cm_flag_tls_cert, &cm_flag_tls_key, &cm_flag_request_timeout,         \
        &cm_flag_max_upload_size

typedef struct cm_server cm_server;

/** Borrows `routes` and `services`. */
cm_server *cm_server_create(const cm_arguments *args, const cm_route *routes,
                            const cm_services *services, cm_error *err);
/** Takes no more connections, and gives the open requests some seconds to end. */
void cm_server_destroy(cm_server *server);
