// Accepts connections, and gives each a thread: a call waits for Kafka, and only its own client
// should wait with it.
#include "intake/grpc.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "cli/listen.h"
#include "intake/grpc_connection.h"

const cm_flag cm_flag_grpc = {"grpc", "HOST:PORT", .help = "take profile sessions over gRPC here"};
const cm_flag cm_flag_grpc_timeout = {"grpc-timeout", "SECONDS",
                                      .help = "how long a session may take to arrive (30)"};
const cm_flag cm_flag_grpc_connections = {"grpc-connections", "N",
                                          .help = "the most gRPC connections at once (256)"};

enum { LOOK_EVERY_MS = 100, WARN_EVERY_MS = 10000, READ_AT_ONCE = 2 };

typedef struct {
    cm_grpc_service *service;
    int fd;
    pthread_t thread;
    _Atomic bool has_ended;
} client;

struct cm_grpc_server {
    cm_grpc_service service;
    int listener;
    uint64_t most_clients;
    pthread_t acceptor;
    CM_VEC(client *) clients;
    int64_t next_warning_at;
};

static void *serve_client(void *context) {
    client *self = context;
    cm_grpc_serve_connection(self->service, self->fd);
    self->has_ended = true;
    close(self->fd);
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

static void admit(cm_grpc_server *server, int fd) {
    if (server->clients.count < server->most_clients) {
        client *added = cm_alloc(1, sizeof *added);
        added->service = &server->service;
        added->fd = fd;
        added->thread = cm_thread_start(serve_client, added);
        CM_VEC_PUSH(&server->clients, added);
        return;
    }
    close(fd);
    if (cm_clock_ms() >= server->next_warning_at) {
        cm_log(CM_LOG_WARNING, "refusing gRPC clients: all %zu of --grpc-connections are in use",
               server->clients.count);
        server->next_warning_at = cm_clock_ms() + WARN_EVERY_MS;
    }
}

static void *accept_clients(void *context) {
    cm_grpc_server *server = context;
    while (!server->service.is_closing) {
        bool is_ready = poll(&(struct pollfd){server->listener, POLLIN, 0}, 1, LOOK_EVERY_MS) > 0;
        join_clients(server, false);
        int fd = is_ready ? accept4(server->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (fd >= 0)
            admit(server, fd);
        else if (is_ready) // Out of descriptors, perhaps.
            cm_clock_sleep_ms(LOOK_EVERY_MS);
    }
    close(server->listener);
    join_clients(server, true);
    return NULL;
}

bool cm_grpc_from_flags(const cm_arguments *args, cm_depot *depot, const cm_keys *client_keys,
                        cm_grpc_server **server, cm_error *err) {
    const char *address = cm_flag_text(args, &cm_flag_grpc, NULL);
    int64_t timeout_ms = 30000;
    uint64_t most_clients = 256;
    if (!cm_flag_milliseconds(args, &cm_flag_grpc_timeout, &timeout_ms, err) ||
        !cm_flag_number(args, &cm_flag_grpc_connections, 1, 10000, &most_clients, err))
        return false;
    if (!address)
        return true;
    int port, listener = cm_listen(address, "grpc", &port, err);
    if (listener < 0)
        return false;
    cm_grpc_server *self = *server = cm_alloc(1, sizeof *self);
    self->service.depot = depot;
    self->service.client_keys = client_keys;
    self->service.timeout_ms = timeout_ms;
    sem_init(&self->service.readers, 0, READ_AT_ONCE);
    self->listener = listener;
    self->most_clients = most_clients;
    self->acceptor = cm_thread_start(accept_clients, self);
    cm_log(CM_LOG_INFO, "serving gRPC on port %d", port);
    return true;
}

void cm_grpc_destroy(cm_grpc_server *server) {
    if (!server)
        return;
    server->service.is_closing = true;
    pthread_join(server->acceptor, NULL);
    sem_destroy(&server->service.readers);
    free((void *)server->clients.items);
    free(server);
}
