// Gives each connection a thread: a call waits for Kafka, and only its own client
// should wait with it.
#include "intake/grpc/server.h"

#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "intake/grpc/connection.h"

const cm_flag cm_flag_grpc = {"grpc", "HOST:PORT", .help = "take profile sessions over gRPC here"};
const cm_flag cm_flag_grpc_timeout = {"grpc-timeout", "SECONDS",
                                      .help = "how long a session may take to arrive (30)"};
const cm_flag cm_flag_grpc_connections = {"grpc-connections", "N",
                                          .help = "the most gRPC connections at once (256)"};

enum { READ_AT_ONCE = 2 };

typedef struct {
    cm_grpc_service *service;
    cm_connection *place;
    int fd;
    pthread_t thread;
    _Atomic bool has_ended;
} client;

struct cm_grpc_server {
    cm_grpc_service service;
    cm_listener *listener;
    CM_VEC(client *) clients;
};

static void *serve_client(void *context) {
    client *self = context;
    cm_grpc_serve_connection(self->service, self->place, self->fd);
    cm_connection_close(self->place);
    close(self->fd);
    self->has_ended = true;
    return NULL;
}

static void join_clients(cm_grpc_server *server, bool all) {
    for (size_t i = server->clients.count; i--;) {
        client *each = server->clients.items[i];
        if (!all && !each->has_ended)
            continue;
        pthread_join(each->thread, NULL);
        free(each);
        server->clients.items[i] = server->clients.items[--server->clients.count];
    }
}

static bool admit(void *context, int fd) {
    cm_grpc_server *server = context;
    join_clients(server, false);
    client *added = cm_alloc(1, sizeof *added);
    added->service = &server->service;
    added->place = cm_connection_open(server->listener, fd);
    added->fd = fd;
    added->thread = cm_thread_start(serve_client, added);
    CM_VEC_PUSH(&server->clients, added);
    return true;
}

bool cm_grpc_from_flags(const cm_arguments *args, cm_report_sink *sink, const cm_keys *client_keys,
                        cm_grpc_server **server, cm_error *err) {
    const char *address = cm_flag_text(args, &cm_flag_grpc, NULL);
    int64_t timeout_ms = 30000;
    uint64_t most_clients = 256;
    if (!cm_flag_milliseconds(args, &cm_flag_grpc_timeout, &timeout_ms, err) ||
        !cm_flag_number(args, &cm_flag_grpc_connections, 1, 10000, &most_clients, err))
        return false;
    if (!address)
        return true;
    cm_grpc_server *self = cm_alloc(1, sizeof *self);
    self->listener = cm_listener_create(
        &(cm_listener_config){address, cm_flag_grpc.name, most_clients, admit, self}, err);
    if (!self->listener) {
        free(self);
        return false;
    }
    self->service.sink = sink;
    self->service.client_keys = client_keys;
    self->service.timeout_ms = timeout_ms;
    sem_init(&self->service.readers, 0, READ_AT_ONCE);
    cm_listener_start(self->listener);
    cm_log(CM_LOG_INFO, "serving gRPC on port %d", cm_listener_port(self->listener));
    *server = self;
    return true;
}

void cm_grpc_destroy(cm_grpc_server *server) {
    if (!server)
        return;
    cm_listener_stop(server->listener);
    server->service.is_closing = true;
    join_clients(server, true);
    cm_listener_destroy(server->listener);
    sem_destroy(&server->service.readers);
    free((void *)server->clients.items);
    free(server);
}
