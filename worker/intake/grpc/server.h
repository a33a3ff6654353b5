// Bistouri's CaptureService over cleartext HTTP/2, as docs/profiles.md describes. Each connection
// has a thread, because a call waits for the queue and only its own client should wait with it.
// connection.h speaks HTTP/2, and call.h has gRPC's rules.
#pragma once

#include "intake/grpc/connection.h"

typedef struct {
    const char *address; // As for `cm_listen`.
    int64_t timeout_ms;  // How long a session may take to arrive.
    uint64_t most_connections;
} cm_grpc_config;

/** Starts to serve, on threads of its own. Borrows the sink and the keys. `service` must not move.
 */
bool cm_grpc_service_init(cm_grpc_service *service, const cm_grpc_config *config,
                          cm_report_sink *sink, const cm_keys *client_keys, const cm_stop *stop,
                          cm_error *err);
/** First answers the calls that have arrived in full. Accepts a service that is all zero. */
void cm_grpc_service_deinit(cm_grpc_service *service);
