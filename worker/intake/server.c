#include "intake/server.h"

#include <errno.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/metrics.h"
#include "http/server.h"
#include "model/crash.h"
#include "process/cpus.h"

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
    SMALL_BODY = 256 << 10,
    MOST_BYTES_OF_LARGE_BODIES = 1 << 30, // Small ones go on when these fill it.
    LEAST_REPORTS_AT_ONCE = 16,           // They mostly wait for Kafka.
    FINISH_MS = 10000,
    MOST_LOGGED_A_SECOND = 10,
};

struct cm_server {
    const cm_route *routes;
    const cm_services *services;
    cm_http_server *http;
    cm_buf certificate, key;
    uint64_t upload_mib;
    sem_t lanes[CM_LANE_COUNT];
    _Atomic size_t large_bytes;
    _Atomic int64_t logged_second, logged_count;
};

typedef struct {
    const cm_route *route; // May be NULL.
    uint64_t received;
    size_t large_bytes;
    bool is_recorded;
} exchange;

// Sentry's SDKs delete a report after any status, and keep it for later when none comes.
static bool is_from_sentry_sdk(void *server, cm_str path) {
    const cm_route *route = cm_router_find(((cm_server *)server)->routes, path, &(cm_str){0});
    return route && route->lane == CM_LANE_REPORTS &&
           cm_str_starts(cm_str_of(route->path), "/api/");
}

// Crash reporters show no one the reply, so the operator is told. The path may hold a key.
static void record(cm_server *self, const cm_request *request) {
    const exchange *each = request->state;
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
        cm_log(CM_LOG_WARNING, "%s: %s %u: %s", route,
               cm_request_gets_no_status(request) ? "closed with no status, in place of"
                                                  : "answered",
               request->status, request->cause.text);
}

// Called as soon as the request's outcome is known, which may be long before its end.
static void finish(cm_server *self, cm_request *request) {
    exchange *each = request->state;
    cm_buf_deinit(&request->body);
    request->body = (cm_buf){0};
    self->large_bytes -= each->large_bytes;
    each->large_bytes = 0;
    if (request->status && !each->is_recorded)
        record(self, request);
    each->is_recorded = true;
}

static bool check_size(const cm_server *self, cm_request *request, uint64_t size) {
    const exchange *each = request->state;
    bool is_file = each->route->lane == CM_LANE_FILES;
    uint64_t mib = is_file ? self->upload_mib : CM_MAX_REPORT_BYTES >> 20;
    return size <= mib << 20 ||
           cm_request_refuse_as(request, MHD_HTTP_CONTENT_TOO_LARGE,
                                "the body is larger than %s %" PRIu64 " MiB",
                                is_file ? "--max-upload-size," : "the limit of", mib);
}

static bool check_headers(const cm_server *self, const cm_route *route, cm_request *request) {
    if (!route)
        return cm_request_refuse_as(request, MHD_HTTP_NOT_FOUND, "no such route; GET / lists them");
    uint64_t announced = 0;
    cm_str_to_decimal(cm_request_header(request, "Content-Length"), &announced);
    if (!cm_request_allow_methods(request, route->methods) ||
        (route->admit && !route->admit(self->services, request)) ||
        !check_size(self, request, announced))
        return false;
    if (route->lane != CM_LANE_FILES)
        return true;
    cm_error err;
    request->body_fd = cm_file_create_unnamed(&err);
    return request->body_fd >= 0 || cm_request_refuse(request, &err);
}

static bool admit(void *server, cm_request *request) {
    cm_server *self = server;
    exchange *each = request->state = cm_alloc(1, sizeof *each);
    each->route = cm_router_find(self->routes, cm_str_of(request->path), &request->parameter);
    request->parameter = cm_arena_copy(&request->arena, request->parameter);
    bool ok = check_headers(self, each->route, request);
    if (!ok)
        finish(self, request);
    return ok;
}

static bool keep_piece(cm_server *self, cm_request *request, cm_str bytes) {
    exchange *each = request->state;
    each->received += bytes.size;
    if (!check_size(self, request, each->received))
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

static bool receive(void *server, cm_request *request, cm_str bytes) {
    bool ok = keep_piece(server, request, bytes);
    if (!ok)
        finish(server, request);
    return ok;
}

static void answer(void *server, cm_request *request) {
    cm_server *self = server;
    const exchange *each = request->state;
    sem_t *lane = &self->lanes[each->route->lane];
    TEMP_FAILURE_RETRY(sem_wait(lane));
    each->route->answer(self->services, request);
    finish(self, request);
    cm_arena_deinit(&request->arena);
    request->arena = (cm_arena){0};
    sem_post(lane);
}

static void end(void *server, cm_request *request) {
    finish(server, request);
    free(request->state);
}

static bool read_pem(const char *path, cm_buf *text, cm_error *err) {
    CM_SCOPED(cm_file) file = {0};
    if (!cm_file_load(&file, path, err))
        return false;
    cm_buf_add_str(text, file.bytes);
    cm_buf_cstr(text);
    return true;
}

static bool read_flags(cm_server *self, const cm_arguments *args, int64_t *timeout_ms,
                       cm_error *err) {
    const char *certificate = cm_flag_text(args, &cm_flag_tls_cert, NULL);
    const char *key = cm_flag_text(args, &cm_flag_tls_key, certificate);
    if (key && !certificate)
        return cm_fail(err, CM_USAGE, "--tls-key needs --tls-cert");
    if (!cm_flag_milliseconds(args, &cm_flag_request_timeout, timeout_ms, err) ||
        !cm_flag_number(args, &cm_flag_max_upload_size, 1, 1 << 20, &self->upload_mib, err) ||
        (key &&
         !(read_pem(certificate, &self->certificate, err) && read_pem(key, &self->key, err))))
        return false;
    return *timeout_ms || cm_fail(err, CM_USAGE, "--request-timeout must be more than 0");
}

static bool start(cm_server *self, const cm_arguments *args, cm_error *err) {
    cm_http_config config = {
        .address = cm_flag_text(args, &cm_flag_intake_listen, ""),
        .flag_name = cm_flag_intake_listen.name,
        .handler = {answer, is_from_sentry_sdk, admit, receive, end},
        .context = self,
        .most_connections = MOST_CONNECTIONS,
        .timeout_ms = CM_HTTP_TIMEOUT_MS,
        .finish_ms = FINISH_MS,
        .timeouts = cm_metrics_counter("Requests that were cut off as too slow.",
                                       "crashmill_http_timeouts_total"),
    };
    if (!read_flags(self, args, &config.timeout_ms, err))
        return false;
    config.certificate = self->certificate.data;
    config.key = self->key.data;
    self->http = cm_http_server_create(&config, err);
    if (!self->http)
        return false;
    cm_log(CM_LOG_INFO, "serving %s on port %d", config.key ? "HTTPS" : "HTTP",
           cm_http_server_port(self->http));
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
    if (start(self, args, err))
        return self;
    cm_server_destroy(self);
    return NULL;
}

void cm_server_destroy(cm_server *server) {
    if (!server)
        return;
    cm_http_server_destroy(server->http);
    cm_buf_deinit(&server->certificate);
    cm_buf_deinit(&server->key);
    free(server);
}
