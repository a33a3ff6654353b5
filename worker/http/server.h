// The HTTP server of the intake, the page and the metrics. Each connection has a thread, which
// makes the calls below.
#pragma once

#include "base/metrics.h"
#include "http/request.h"

enum { CM_HTTP_TIMEOUT_MS = 15000 };

typedef struct {
    void (*answer)(void *context, cm_request *request);
    // The rest may be NULL. Without `receive`, bodies are ignored.
    /** Decides `hides_failures` of a request from its first line. */
    bool (*hides_failures)(void *context, cm_str path);
    /** These two see the headers and each piece of the body, and may refuse the request. */
    bool (*admit)(void *context, cm_request *request);
    bool (*receive)(void *context, cm_request *request, cm_str bytes);
    /** Follows each `admit`. A request that was cut off as too slow has the status 408. */
    void (*end)(void *context, cm_request *request);
} cm_http_handler;

/** The server borrows what this points to. */
typedef struct {
    const char *address, *flag_name; // As for `cm_listen`.
    cm_http_handler handler;
    void *context;
    size_t most_connections;
    int64_t timeout_ms;              // How far a request may fall behind the least speed.
    int64_t finish_ms;               // How long open requests may go on at the end.
    cm_counter *timeouts;            // May be NULL.
    const char *certificate, *key;   // In PEM, or NULL for no TLS.
    const char *const (*headers)[2]; // For every reply, ending with a NULL name. May be NULL.
} cm_http_config;

typedef struct cm_http_server cm_http_server;

cm_http_server *cm_http_server_create(const cm_http_config *config, cm_error *err);
/** Accepts NULL. */
void cm_http_server_destroy(cm_http_server *server);
int cm_http_server_port(const cm_http_server *server);
