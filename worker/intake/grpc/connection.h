#pragma once

#include "http/listener.h"
#include "intake/grpc/call.h"

/** Speaks HTTP/2 until the client leaves, stays idle, or the service closes. Leaves `fd` open. */
void cm_grpc_serve_connection(cm_grpc_service *service, cm_connection *place, int fd);
