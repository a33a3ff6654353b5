#include "intake/server.h"

#include <errno.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/metrics.h"
#include "cli/cpus.h"
#include "cli/listen.h"
#include "intake/watchdog.h"
#include "model/crash.h"

const cm_flag cm_flag_intake_listen = {"listen", "HOST:PORT", "where to serve HTTP",
                                       .is_required = true};
const cm_flag cm_flag_tls_cert = {"tls-cert", "FILE",
                                  .help = "serve HTTPS with this certificate chain, in PEM"};
const cm_flag cm_flag_tls_key = {"tls-key", "FILE",
                                 .help = "its private key, unless that is in the same file"};
const cm_flag cm_flag_request_timeout = {"request-timeout", "SECONDS",
                                         .help = "how long a request may stall or trickle (15)"};
const cm_flag cm_flag_max_upload_size = {"max-upload-size", "MIB",
                                         .help = "the largest upload of symbols (4096)"};

enum {
    MOST_CONNECTIONS = 2048,
    CONNECTION_BUFFER = 64 << 10,
    STACK_SIZE = 16 << 20, // For the demanglers.
    SMALL_BODY = 256 << 10,
    MOST_BYTES_OF_LARGE_BODIES = 1 << 30, // Small ones go on when these fill it.
    LEAST_REPORTS_AT_ONCE = 16,           // They mostly wait for Kafka.
    FINISH_MS = 10000,
    MOST_LOGGED_A_SECOND = 10,
};

struct cm_server {
    const cm_route *routes;
    const cm_services *services;
    struct MHD_Daemon *daemon;
    cm_watchdog *watchdog;
    cm_buf certificate, key;
    uint64_t upload_mib;
    sem_t lanes[CM_LANE_COUNT];
    _Atomic size_t open_requests, large_bytes;
    _Atomic int64_t logged_second, logged_count;
};

typedef struct {
    cm_request request;
    const cm_route *route; // May be NULL.
    uint64_t received;
    size_t large_bytes;
} exchange;

static cm_watch *watch_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

// For the watchdog, which writes to the socket itself.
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

static bool check_size(const cm_server *self, exchange *each, uint64_t size) {
    bool is_file = each->route->lane == CM_LANE_FILES;
    uint64_t mib = is_file ? self->upload_mib : CM_MAX_REPORT_BYTES >> 20;
    return size <= mib << 20 ||
           cm_request_refuse_as(&each->request, MHD_HTTP_CONTENT_TOO_LARGE,
                                "the body is larger than %s %" PRIu64 " MiB",
                                is_file ? "--max-upload-size," : "the limit of", mib);
}

static bool admit(cm_server *self, exchange *each, const char *method, const char *path) {
    cm_request *request = &each->request;
    const cm_route *route = each->route = cm_router_find(self->routes, method, path, request);
    uint64_t announced = 0;
    cm_str_to_decimal(cm_request_header(request, "Content-Length"), &announced);
    if (request->status || (route->admit && !route->admit(self->services, request)) ||
        !check_size(self, each, announced))
        return false;
    cm_error err;
    return route->lane != CM_LANE_FILES || (request->body_fd = cm_file_create_unnamed(&err)) >= 0 ||
           cm_request_refuse(request, &err);
}

static bool receive(cm_server *self, exchange *each, cm_str bytes) {
    cm_request *request = &each->request;
    each->received += bytes.size;
    if (!check_size(self, each, each->received))
        return false;
    if (each->route->lane == CM_LANE_STATUS)
        return true;
    if (each->route->lane == CM_LANE_FILES)
        return cm_file_write_all(request->body_fd, bytes) ||
               cm_request_refuse_as(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                                    "cannot keep the upload: %m");
    cm_buf_add_str(&request->body, bytes);
    if (each->received <= SMALL_BODY)
        return true;
    each->large_bytes += bytes.size;
    return (self->large_bytes += bytes.size) <= MOST_BYTES_OF_LARGE_BODIES ||
           cm_request_refuse_as(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                                "too many large requests are open");
}

static void release_body(cm_server *self, exchange *each) {
    cm_buf_deinit(&each->request.body);
    each->request.body = (cm_buf){0};
    self->large_bytes -= each->large_bytes;
    each->large_bytes = 0;
}

// Crash reporters show no one the reply, so the operator is told. The path may hold a key.
static void record(cm_server *self, const exchange *each) {
    const cm_request *request = &each->request;
    const char *route = each->route ? each->route->path : "none";
    *cm_metrics_counter("HTTP requests, by their answer.",
                        "crashmill_http_requests_total{route=\"%s\",status=\"%u\"}", route,
                        request->status) += 1;
    if (request->status == MHD_HTTP_OK || !each->route || each->route->lane == CM_LANE_STATUS)
        return;
    int64_t second = cm_clock_ms() / 1000;
    if (atomic_exchange(&self->logged_second, second) != second)
        self->logged_count = 0;
    if (self->logged_count++ < MOST_LOGGED_A_SECOND)
        cm_log(CM_LOG_WARNING, "%s: answered %u: %s", route, request->status, request->cause.text);
}

static enum MHD_Result send_reply(exchange *each) {
    cm_request *request = &each->request;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        request->reply.size, request->reply.data, MHD_RESPMEM_MUST_FREE);
    request->reply = (cm_buf){0};
    MHD_add_response_header(response, "Content-Type", request->reply_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (request->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", each->route->methods);
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (request->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, "Retry-After", "10");
    enum MHD_Result result = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return result;
}

static void run_route(cm_server *self, exchange *each) {
    sem_t *lane = &self->lanes[each->route->lane];
    TEMP_FAILURE_RETRY(sem_wait(lane));
    each->route->answer(self->services, &each->request);
    release_body(self, each);
    cm_arena_deinit(&each->request.arena);
    each->request.arena = (cm_arena){0};
    sem_post(lane);
    record(self, each);
}

// It is called with the headers, with each piece of the body, and at the end.
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *size, void **state) {
    (void)version;
    cm_server *self = server;
    cm_watch *watch = watch_of(connection);
    exchange *each = *state;
    if (!cm_watch_advance(watch, *size))
        return MHD_NO;
    if (!each) {
        each = *state = cm_alloc(1, sizeof *each);
        each->request = (cm_request){.connection = connection, .body_fd = -1};
        self->open_requests++;
        if (admit(self, each, method, path))
            return MHD_YES;
        record(self, each);
        return cm_watch_pause(watch, false) ? send_reply(each) : MHD_NO;
    }
    if (*size) {
        if (!each->request.status && !receive(self, each, (cm_str){bytes, *size})) {
            release_body(self, each);
            record(self, each);
            cm_watch_refuse(watch, as_http(&each->request));
        }
        *size = 0;
        return MHD_YES;
    }
    if (!cm_watch_pause(watch, true))
        return MHD_NO;
    if (!each->request.status)
        run_route(self, each);
    return send_reply(each);
}

static void *on_first_line(void *server, const char *uri, struct MHD_Connection *connection) {
    (void)server;
    (void)uri;
    cm_watch_advance(watch_of(connection), 0);
    return NULL;
}

static void on_end(void *server, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode how) {
    (void)how;
    cm_server *self = server;
    exchange *each = *state;
    cm_watch_rest(watch_of(connection));
    if (!each)
        return;
    release_body(self, each);
    cm_request_deinit(&each->request);
    free(each);
    *state = NULL;
    self->open_requests--;
}

static void on_connection(void *server, struct MHD_Connection *connection, void **watch,
                          enum MHD_ConnectionNotificationCode what) {
    if (what == MHD_CONNECTION_NOTIFY_CLOSED)
        cm_watch_close(*watch);
    else
        *watch = cm_watch_open(
            ((cm_server *)server)->watchdog,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
}

static bool read_pem(const char *path, cm_buf *text, cm_error *err) {
    CM_SCOPED(cm_file) file = {0};
    if (!cm_file_load(&file, path, err))
        return false;
    cm_buf_add_str(text, file.bytes);
    cm_buf_cstr(text);
    return true;
}

static bool read_flags(cm_server *self, const cm_arguments *args, cm_error *err) {
    const char *certificate = cm_flag_text(args, &cm_flag_tls_cert, NULL);
    const char *key = cm_flag_text(args, &cm_flag_tls_key, certificate);
    int64_t patience_ms = 15000;
    if (key && !certificate)
        return cm_fail(err, CM_USAGE, "--tls-key needs --tls-cert");
    if (!cm_flag_milliseconds(args, &cm_flag_request_timeout, &patience_ms, err) ||
        !cm_flag_number(args, &cm_flag_max_upload_size, 1, 1 << 20, &self->upload_mib, err) ||
        (key &&
         !(read_pem(certificate, &self->certificate, err) && read_pem(key, &self->key, err))))
        return false;
    if (!patience_ms)
        return cm_fail(err, CM_USAGE, "--request-timeout must be more than 0");
    CM_SCOPED(cm_request) late = {.body_fd = -1};
    cm_request_refuse_as(&late, MHD_HTTP_REQUEST_TIMEOUT,
                         "the request fell %g s behind the least speed, %d bytes a second",
                         (double)patience_ms / 1000, CM_LEAST_BYTES_A_SECOND);
    self->watchdog = cm_watchdog_create(patience_ms, as_http(&late), key != NULL);
    return true;
}

static void allow_many_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static bool start(cm_server *self, const cm_arguments *args, cm_error *err) {
    int port, fd = cm_listen(cm_flag_text(args, &cm_flag_intake_listen, ""), "listen", &port, err);
    if (fd < 0)
        return false;
    allow_many_files();
    bool is_tls = self->key.data != NULL;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BUFFER, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, 2 * CM_IDLE_SECONDS, NULL}, // For replies left unread.
        {MHD_OPTION_THREAD_STACK_SIZE, STACK_SIZE, NULL},
        {is_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, self->certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, self->key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    self->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
            (is_tls ? MHD_USE_TLS : 0),
        0, NULL, NULL, on_request, self, MHD_OPTION_ARRAY, options, MHD_OPTION_URI_LOG_CALLBACK,
        on_first_line, self, MHD_OPTION_NOTIFY_COMPLETED, on_end, self,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, self, MHD_OPTION_END);
    if (!self->daemon)
        return is_tls ? cm_fail(err, CM_USAGE,
                                "--tls-cert and --tls-key take a certificate and its own key, in "
                                "PEM and with no password")
                      : cm_fail(err, CM_UNAVAILABLE, "cannot start the HTTP server");
    cm_log(CM_LOG_INFO, "serving %s on port %d", is_tls ? "HTTPS" : "HTTP", port);
    return true;
}

cm_server *cm_server_create(const cm_arguments *args, const cm_route *routes,
                            const cm_services *services, cm_error *err) {
    cm_server *self = cm_alloc(1, sizeof *self);
    *self = (cm_server){.routes = routes, .services = services, .upload_mib = 4096};
    unsigned cpus = (unsigned)cm_usable_cpus();
    sem_init(&self->lanes[CM_LANE_STATUS], 0, MOST_CONNECTIONS);
    sem_init(&self->lanes[CM_LANE_REPORTS], 0, CM_MAX(2 * cpus, LEAST_REPORTS_AT_ONCE));
    sem_init(&self->lanes[CM_LANE_SYMBOLICATE], 0, 2 * cpus);
    sem_init(&self->lanes[CM_LANE_FILES], 0, cpus);
    if (read_flags(self, args, err) && start(self, args, err))
        return self;
    cm_server_destroy(self);
    return NULL;
}

void cm_server_destroy(cm_server *server) {
    if (!server)
        return;
    if (server->daemon) {
        int listener = MHD_quiesce_daemon(server->daemon);
        shutdown(listener, SHUT_RDWR);
        for (int64_t end_ms = cm_clock_ms() + FINISH_MS;
             server->open_requests && cm_clock_ms() < end_ms;)
            cm_clock_sleep_ms(10);
        MHD_stop_daemon(server->daemon);
        close(listener);
    }
    cm_watchdog_destroy(server->watchdog);
    cm_buf_deinit(&server->certificate);
    cm_buf_deinit(&server->key);
    free(server);
}
