// Accepts connections, up to a limit. When it is full, the connection that has made least progress
// gives way to a new one. Any thread may call.
#pragma once

#include "base/error.h"
#include "base/memory.h"

enum { CM_LEAST_BYTES_A_SECOND = 1024 };

typedef struct cm_listener cm_listener;
typedef struct cm_connection cm_connection;

typedef struct {
    const char *address, *flag_name; // As for `cm_listen`.
    size_t most_connections;         // A low limit on open files lowers it.
    /** Owns `fd`. If it returns true, it or another thread calls `cm_connection_open` soon. */
    bool (*serve)(void *context, int fd);
    void *context;
} cm_listener_config;

/** Clients wait until it is started. */
cm_listener *cm_listener_create(const cm_listener_config *config, cm_error *err);
void cm_listener_start(cm_listener *listener);
/** Afterwards new clients are refused, and `serve` is not called. */
void cm_listener_stop(cm_listener *listener);
/** It must be stopped if it was started. Waits until every connection is closed. Accepts NULL. */
void cm_listener_destroy(cm_listener *listener);

int cm_listener_port(const cm_listener *listener);
size_t cm_listener_most_connections(const cm_listener *listener);

/** A connection gives way by having its socket shut down, which wakes whoever reads it. */
cm_connection *cm_connection_open(cm_listener *listener, int fd);
/** Call it while the socket is still open. */
void cm_connection_close(cm_connection *connection);

/** Progress counts anew from here: call it when a request begins, and when one is answered. */
void cm_connection_resume(cm_connection *connection);
void cm_connection_advance(cm_connection *connection, size_t bytes);
/** The client waits for us, so it keeps its place until `cm_connection_resume`. Returns false if it
 *  has given way already. */
bool cm_connection_pause(cm_connection *connection);
