#include "http/monitor.h"

#include "base/log.h"
#include "http/health.h"
#include "http/router.h"
#include "http/server.h"

enum { MOST_CONNECTIONS = 256 };

struct cm_monitor {
    cm_http_server *server;
    bool (*is_ready)(const void *context);
    const void *context;
};

static void answer(void *monitor, cm_request *request) {
    const cm_monitor *self = monitor;
    if (!cm_request_allow_methods(request, "GET, HEAD"))
        return;
    if (cm_route_matches("/metrics", cm_str_of(request->path), NULL))
        cm_metrics_render(cm_request_succeed(request, CM_TYPE_METRICS));
    else if (cm_route_matches("/healthz", cm_str_of(request->path), NULL))
        cm_health_answer(request, NULL);
    else if (cm_route_matches("/readyz", cm_str_of(request->path), NULL))
        cm_health_answer(request, self->is_ready(self->context) ? NULL : "not ready");
    else
        cm_request_refuse_as(request, MHD_HTTP_NOT_FOUND, "try /metrics, /healthz or /readyz");
}

cm_monitor *cm_monitor_create(const char *address, bool (*is_ready)(const void *context),
                              const void *context, cm_error *err) {
    cm_monitor *self = cm_alloc(1, sizeof *self);
    *self = (cm_monitor){.is_ready = is_ready, .context = context};
    const cm_http_config config = {.address = address,
                                   .flag_name = "metrics",
                                   .handler.answer = answer,
                                   .context = self,
                                   .most_connections = MOST_CONNECTIONS,
                                   .timeout_ms = CM_HTTP_TIMEOUT_MS};
    self->server = cm_http_server_create(&config, err);
    if (!self->server) {
        cm_error_prefix(err, "cannot serve metrics");
        free(self);
        return NULL;
    }
    cm_log(CM_LOG_INFO, "serving metrics on port %d", cm_http_server_port(self->server));
    return self;
}

void cm_monitor_destroy(cm_monitor *monitor) {
    if (monitor)
        cm_http_server_destroy(monitor->server);
    free(monitor);
}
