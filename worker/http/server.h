// http/ is the HTTP server that the intake, the page and the metrics port (monitor.h) share. A
// listener (listener.h) accepts connections up to a limit, and libmicrohttpd gives each a thread,
// which calls the handler below. deadlines.h cuts off clients that are too slow. A handler finds
// its route with router.h, and reads and answers with request.h.
#pragma once

#include "base/metrics.h"
#include "http/request.h"

enum { CM_HTTP_TIMEOUT_MS = 15000 };

typedef struct {
    void (*answer)(void *context, cm_request *request);
    // The rest may be NULL. Without `receive`, bodies are ignored.
    /** Decides `hides_failures` of a request from its first line. */
    bool (*hides_failures)(cm_str path);
    /** These two see the headers and each piece of the body, and may refuse the request. */
    bool (*admit)(void *context, cm_request *request);
    bool (*receive)(void *context, cm_request *request, cm_str bytes);
    /** Follows each `admit` once, as soon as the outcome is known, which may be long before the
     *  request's end. One that was too slow has the status 408, and one that the client gave up 0.
     */
    void (*finish)(void *context, cm_request *request);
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

/** It serves from here on. */
cm_http_server *cm_http_server_create(const cm_http_config *config, cm_error *err);
/** Takes no more connections, and waits up to `finish_ms` for open requests. Accepts NULL. */
void cm_http_server_destroy(cm_http_server *server);
int cm_http_server_port(const cm_http_server *server);
