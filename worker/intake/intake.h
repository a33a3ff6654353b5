// The intake takes reports and symbols from the network. This file's HTTP server checks a request's
// size, and gives it to its route (routes/) when a turn is free. grpc/ takes profiles on a port of
// its own. Both check the client's key (keys.h) and hand reports to the sink (report_sink.h), which
// sends them to the queue or else keeps them in the spool (spool.h). A report is answered only once
// it is in one of the two.
#pragma once

#include "intake/grpc/server.h"
#include "intake/routes/routes.h"

typedef struct {
    const char *address;                     // As for `cm_listen`.
    const char *certificate_file, *key_file; // Both in PEM, or both NULL for no TLS.
    int64_t timeout_ms;                      // How far a request may fall behind the least speed.
    cm_grpc_config grpc;                     // With no address, gRPC is not served.
    cm_services services;                    // But for its `stop`.
} cm_intake_config;

typedef struct cm_intake cm_intake;

/** It serves from here on, and borrows what the configuration points to. */
cm_intake *cm_intake_create(const cm_intake_config *config, const cm_stop *stop, cm_error *err);
/** Gives open requests some seconds to end. Accepts NULL. */
void cm_intake_destroy(cm_intake *intake);
int cm_intake_port(const cm_intake *intake);
