#include "intake/intake.h"

#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/metrics.h"
#include "http/server.h"
#include "process/cpus.h"

enum {
    MOST_CONNECTIONS = 2048,
    SMALL_BODY = 256 << 10,
    MOST_BYTES_OF_LARGE_BODIES = 1 << 30, // Small ones go on when these fill it.
    LEAST_REPORTS_AT_ONCE = 32,           // They mostly wait for the queue.
    FINISH_MS = 10000,
    MOST_LOGGED_A_SECOND = 10,
};

struct cm_intake {
    cm_services services;
    sem_t turns[CM_ROUTE_KIND_COUNT];
    _Atomic size_t large_bytes;
    _Atomic int64_t logged_second, logged_count;
    cm_grpc_service grpc;
    cm_http_server *http;
    cm_arena arena;
};

typedef struct {
    const cm_intake_route *route; // May be NULL.
    uint64_t received;
    size_t large_bytes;
} exchange;

// Crash reporters show no one the reply, so the operator is told. The path may hold a key.
static void record(cm_intake *self, const cm_request *request) {
    const exchange *each = request->state;
    const char *route = each->route ? each->route->path : "none";
    *cm_metrics_counter("HTTP requests, by their answer.",
                        "crashmill_http_requests_total{route=\"%s\",status=\"%u\"}", route,
                        request->status) += 1;
    if (request->status == MHD_HTTP_OK || !each->route || each->route->kind == CM_ROUTE_STATUS)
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

static void finish(void *server, cm_request *request) {
    cm_intake *self = server;
    exchange *each = request->state;
    self->large_bytes -= each->large_bytes;
    if (request->status)
        record(self, request);
    free(each);
}

static bool check_size(const cm_intake *self, cm_request *request, uint64_t size) {
    const exchange *each = request->state;
    bool is_file = each->route->kind == CM_ROUTE_FILES;
    uint64_t mib = is_file ? self->services.upload_mib : CM_MAX_REPORT_BYTES >> 20;
    return size <= mib << 20 ||
           cm_request_refuse_as(request, MHD_HTTP_CONTENT_TOO_LARGE,
                                "the body is larger than %s %" PRIu64 " MiB",
                                is_file ? "--max-upload-size," : "the limit of", mib);
}

static bool admit(void *server, cm_request *request) {
    const cm_intake *self = server;
    exchange *each = request->state = cm_alloc(1, sizeof *each);
    const cm_intake_route *route = each->route =
        cm_intake_route_find(cm_str_of(request->path), &request->parameter);
    request->parameter = cm_arena_copy(&request->arena, request->parameter);
    if (!route)
        return cm_request_refuse_as(request, MHD_HTTP_NOT_FOUND, "no such route; GET / lists them");
    uint64_t announced = 0;
    cm_str_to_decimal(cm_request_header(request, "Content-Length"), &announced);
    if (!cm_request_allow_methods(request, route->methods) ||
        (route->admit && !route->admit(&self->services, request)) ||
        !check_size(self, request, announced))
        return false;
    if (route->kind != CM_ROUTE_FILES)
        return true;
    cm_error err;
    request->body_fd = cm_file_create_unnamed(&err);
    return request->body_fd >= 0 || cm_request_refuse(request, &err);
}

static bool receive(void *server, cm_request *request, cm_str bytes) {
    cm_intake *self = server;
    exchange *each = request->state;
    each->received += bytes.size;
    if (!check_size(self, request, each->received))
        return false;
    if (each->route->kind == CM_ROUTE_STATUS)
        return true;
    if (each->route->kind == CM_ROUTE_FILES)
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

static void answer(void *server, cm_request *request) {
    cm_intake *self = server;
    const exchange *each = request->state;
    sem_t *turns = &self->turns[each->route->kind];
    TEMP_FAILURE_RETRY(sem_wait(turns));
    each->route->answer(&self->services, request);
    cm_arena_deinit(&request->arena);
    sem_post(turns);
}

static bool read_pem(const char *path, cm_arena *arena, const char **text, cm_error *err) {
    CM_SCOPED(cm_file) file = {0};
    if (path && !cm_file_load(&file, path, err))
        return false;
    *text = path ? cm_arena_copy(arena, file.bytes).data : NULL;
    return true;
}

static cm_http_server *start_http(cm_intake *self, const cm_intake_config *config, cm_error *err) {
    cm_http_config http = {
        .address = config->address,
        .flag_name = "listen",
        .handler = {answer, cm_intake_hides_failures, admit, receive, finish},
        .context = self,
        .most_connections = MOST_CONNECTIONS,
        .timeout_ms = config->timeout_ms,
        .finish_ms = FINISH_MS,
        .timeouts = cm_metrics_counter("Requests that were cut off as too slow.",
                                       "crashmill_http_timeouts_total"),
    };
    if (!read_pem(config->certificate_file, &self->arena, &http.certificate, err) ||
        !read_pem(config->key_file, &self->arena, &http.key, err))
        return NULL;
    cm_http_server *server = cm_http_server_create(&http, err);
    if (server)
        cm_log(CM_LOG_INFO, "serving %s on port %d", http.key ? "HTTPS" : "HTTP",
               cm_http_server_port(server));
    return server;
}

cm_intake *cm_intake_create(const cm_intake_config *config, const cm_stop *stop, cm_error *err) {
    cm_intake *self = cm_alloc(1, sizeof *self);
    *self = (cm_intake){.services = config->services};
    self->services.stop = stop;
    unsigned cpus = (unsigned)cm_usable_cpus();
    sem_init(&self->turns[CM_ROUTE_STATUS], 0, MOST_CONNECTIONS);
    sem_init(&self->turns[CM_ROUTE_REPORTS], 0, CM_MAX(2 * cpus, LEAST_REPORTS_AT_ONCE));
    sem_init(&self->turns[CM_ROUTE_SYMBOLICATE], 0, 2 * cpus);
    sem_init(&self->turns[CM_ROUTE_CHUNKS], 0, 2 * cpus);
    sem_init(&self->turns[CM_ROUTE_FILES], 0, cpus);
    if (!config->grpc.address ||
        cm_grpc_service_init(&self->grpc, &config->grpc, self->services.sink,
                             &self->services.client_keys, stop, err))
        self->http = start_http(self, config, err);
    if (self->http)
        return self;
    cm_intake_destroy(self);
    return NULL;
}

void cm_intake_destroy(cm_intake *intake) {
    if (!intake)
        return;
    cm_grpc_service_deinit(&intake->grpc);
    cm_http_server_destroy(intake->http);
    cm_arena_deinit(&intake->arena);
    free(intake);
}

int cm_intake_port(const cm_intake *intake) { return cm_http_server_port(intake->http); }
