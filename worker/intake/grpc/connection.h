// HTTP/2 for one client, by way of nghttp2.
#pragma once

#include "intake/grpc/call.h"

/** The listener's `serve` for a cm_grpc_service. It starts a thread that owns `fd`, and serves
 * until the client leaves, stays idle, or the service stops. The listener counts the connection
 * until then. */
bool cm_grpc_connection_start(void *service, int fd);
