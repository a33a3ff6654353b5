// Bistouri's CaptureService over cleartext HTTP/2, as docs/profiles.md describes.
#pragma once

#include "intake/keys.h"
#include "intake/report_sink.h"

extern const cm_flag cm_flag_grpc, cm_flag_grpc_timeout, cm_flag_grpc_connections;
#define CM_GRPC_FLAGS &cm_flag_grpc, &cm_flag_grpc_timeout, &cm_flag_grpc_connections

typedef struct cm_grpc_server cm_grpc_server;

/** Starts to serve, on threads of its own. Without --grpc it succeeds and leaves `server` NULL.
 *  Borrows the depot and the keys. */
bool cm_grpc_from_flags(const cm_arguments *args, cm_report_sink *sink, const cm_keys *client_keys,
                        cm_grpc_server **server, cm_error *err);
/** Answers the calls that have arrived in full first. Accepts NULL. */
void cm_grpc_destroy(cm_grpc_server *server);
