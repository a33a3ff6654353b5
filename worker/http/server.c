#include "http/server.h"

#include <limits.h>
#include <netinet/in.h>

#include "base/clock.h"
#include "http/deadlines.h"
#include "http/listener.h"

enum {
    CONNECTION_BUFFER = 64 << 10,
    STACK_SIZE = 16 << 20, // For the demanglers.
};

struct cm_http_server {
    cm_http_config config;
    cm_listener *listener;
    cm_http_deadlines *deadlines;
    cm_request late; // Holds the reply to every request that is too slow.
    struct MHD_Daemon *daemon;
    _Atomic size_t open_requests;
};

typedef struct {
    cm_connection *connection;
    cm_deadline *deadline;
    bool hides_failures; // Of its present request.
} client;

static client *client_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

// For the deadlines, which write to the socket themselves.
static cm_str as_http(cm_request *request) {
    CM_SCOPED(cm_buf) message = {0};
    cm_buf_printf(&message,
                  "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: %s\r\n"
                  "Content-Length: %zu\r\n\r\n",
                  request->status, MHD_get_reason_phrase_for(request->status), request->reply_type,
                  request->reply.size);
    cm_buf_add_str(&message, cm_buf_str(&request->reply));
    return cm_arena_copy(&request->arena, cm_buf_str(&message));
}

static void refuse_as_late(const cm_http_server *self, cm_request *request) {
    cm_request_refuse_as(request, MHD_HTTP_REQUEST_TIMEOUT,
                         "the request fell %g s behind the least speed, %d bytes a second",
                         (double)self->config.timeout_ms / 1000, CM_LEAST_BYTES_A_SECOND);
}

static bool send_reply(const cm_http_server *self, cm_request *request) {
    if (cm_request_gets_no_status(request))
        return false;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        request->reply.size, request->reply.data, MHD_RESPMEM_MUST_FREE);
    request->reply = (cm_buf){0};
    MHD_add_response_header(response, "Content-Type", request->reply_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    for (const char *const(*each)[2] = self->config.headers; each && (*each)[0]; each++)
        MHD_add_response_header(response, (*each)[0], (*each)[1]);
    for (size_t i = 0; request->reply_headers[i][0]; i++)
        MHD_add_response_header(response, request->reply_headers[i][0],
                                request->reply_headers[i][1]);
    if (request->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", request->allowed_methods);
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (request->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, "Retry-After", "10");
    enum MHD_Result result = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return result == MHD_YES;
}

static void finish(const cm_http_server *self, cm_request *request) {
    if (!request->is_finished && self->config.handler.finish)
        self->config.handler.finish(self->config.context, request);
    request->is_finished = true;
    cm_buf_deinit(&request->body);
}

// Each of these three returns false to close the connection.
static bool take_headers(const cm_http_server *self, const client *from, cm_request *request) {
    const cm_http_config *config = &self->config;
    if (!config->handler.admit || config->handler.admit(config->context, request))
        return true;
    return cm_deadline_pause(from->deadline, false) && send_reply(self, request);
}

static bool take_body(const cm_http_server *self, const client *from, cm_request *request,
                      cm_str bytes) {
    const cm_http_config *config = &self->config;
    if (request->status || !config->handler.receive ||
        config->handler.receive(config->context, request, bytes))
        return true;
    if (cm_request_gets_no_status(request))
        return false;
    cm_deadline_refuse(from->deadline, as_http(request));
    return true;
}

static bool take_end(const cm_http_server *self, const client *from, cm_request *request) {
    if (!cm_deadline_pause(from->deadline, true) || !cm_connection_pause(from->connection))
        return false;
    if (!request->status)
        self->config.handler.answer(self->config.context, request);
    cm_connection_resume(from->connection);
    return send_reply(self, request);
}

// It is called with the headers, with each piece of the body, and at the end.
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *size, void **state) {
    (void)version;
    cm_http_server *self = server;
    const client *from = client_of(connection);
    cm_request *request = *state;
    cm_str piece = {bytes, *size};
    *size = 0;
    cm_connection_advance(from->connection, piece.size);
    if (!cm_deadline_advance(from->deadline, piece.size))
        return MHD_NO;
    bool goes_on;
    if (!request) {
        request = *state = cm_alloc(1, sizeof *request);
        *request = (cm_request){.connection = connection,
                                .method = method,
                                .path = path,
                                .hides_failures = from->hides_failures,
                                .body_fd = -1};
        self->open_requests++;
        goes_on = take_headers(self, from, request);
    } else if (piece.size) {
        goes_on = take_body(self, from, request, piece);
    } else {
        goes_on = take_end(self, from, request);
    }
    if (request->status)
        finish(self, request);
    return goes_on ? MHD_YES : MHD_NO;
}

static void *on_first_line(void *server, const char *uri, struct MHD_Connection *connection) {
    const cm_http_config *config = &((cm_http_server *)server)->config;
    client *from = client_of(connection);
    cm_str rest = cm_str_of(uri), path = cm_str_cut(&rest, "?");
    from->hides_failures = config->handler.hides_failures && config->handler.hides_failures(path);
    cm_connection_resume(from->connection);
    cm_deadline_begin(from->deadline, !from->hides_failures);
    return NULL;
}

static void on_end(void *server, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode how) {
    (void)how;
    cm_http_server *self = server;
    cm_request *request = *state;
    bool was_cut_off = !cm_deadline_idle(client_of(connection)->deadline);
    if (!request)
        return;
    if (was_cut_off && !request->status)
        refuse_as_late(self, request);
    finish(self, request);
    cm_request_deinit(request);
    free(request);
    *state = NULL;
    self->open_requests--;
}

static void on_connection(void *server, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode what) {
    cm_http_server *self = server;
    client *from = *state;
    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
        cm_deadline_close(from->deadline);
        cm_connection_close(from->connection);
        free(from);
        return;
    }
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    from = *state = cm_alloc(1, sizeof *from);
    from->deadline = cm_deadline_open(self->deadlines, fd);
    from->connection = cm_connection_open(self->listener, fd);
}

static bool serve(void *server, int fd) {
    const struct sockaddr_in unused = {.sin_family = AF_INET};
    return MHD_add_connection(((cm_http_server *)server)->daemon, fd,
                              (const struct sockaddr *)&unused, sizeof unused) == MHD_YES;
}

static bool start_daemon(cm_http_server *self, cm_error *err) {
    bool is_tls = self->config.key != NULL;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, INT_MAX, NULL}, // The listener keeps the limit.
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BUFFER, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, 2 * CM_IDLE_SECONDS, NULL}, // For replies left unread.
        {MHD_OPTION_THREAD_STACK_SIZE, STACK_SIZE, NULL},
        {is_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)self->config.certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)self->config.key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    self->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
            MHD_USE_NO_LISTEN_SOCKET | (is_tls ? MHD_USE_TLS : 0),
        0, NULL, NULL, on_request, self, MHD_OPTION_ARRAY, options, MHD_OPTION_URI_LOG_CALLBACK,
        on_first_line, self, MHD_OPTION_NOTIFY_COMPLETED, on_end, self,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, self, MHD_OPTION_END);
    if (self->daemon)
        return true;
    return is_tls ? cm_fail(err, CM_USAGE,
                            "--tls-cert and --tls-key take a certificate and its own key, in PEM "
                            "and with no password")
                  : cm_fail(err, CM_UNAVAILABLE, "cannot start the HTTP server");
}

cm_http_server *cm_http_server_create(const cm_http_config *config, cm_error *err) {
    cm_http_server *self = cm_alloc(1, sizeof *self);
    *self = (cm_http_server){.config = *config, .late.body_fd = -1};
    const cm_listener_config listening = {config->address, config->flag_name,
                                          config->most_connections, serve, self};
    self->listener = cm_listener_create(&listening, err);
    if (!self->listener || !start_daemon(self, err)) {
        cm_http_server_destroy(self);
        return NULL;
    }
    refuse_as_late(self, &self->late);
    self->deadlines = cm_http_deadlines_create(&(cm_http_deadlines_config){
        .timeout_ms = config->timeout_ms,
        .timeout_reply = as_http(&self->late),
        .timeouts = config->timeouts,
        .is_tls = config->key != NULL,
        .most_closing = cm_listener_most_connections(self->listener) / 8,
    });
    cm_listener_start(self->listener);
    return self;
}

void cm_http_server_destroy(cm_http_server *server) {
    if (!server)
        return;
    if (server->daemon) {
        cm_listener_stop(server->listener);
        int64_t end_ms = cm_clock_ms() + server->config.finish_ms;
        while (server->open_requests && cm_clock_ms() < end_ms)
            cm_clock_sleep_ms(10);
        MHD_stop_daemon(server->daemon);
    }
    cm_http_deadlines_destroy(server->deadlines);
    cm_listener_destroy(server->listener);
    cm_request_deinit(&server->late);
    free(server);
}

int cm_http_server_port(const cm_http_server *server) { return cm_listener_port(server->listener); }
