#include "monitor.h"

#include <microhttpd.h>

#include "base/log.h"
#include "base/metrics.h"
#include "cli/listen.h"

struct cm_monitor {
    struct MHD_Daemon *daemon;
    bool (*is_ready)(const void *context);
    const void *context;
};

static unsigned route(const cm_monitor *monitor, const char *method, const char *path,
                      cm_buf *body) {
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        cm_buf_add(body, "only GET is allowed\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (strcmp(path, "/metrics") == 0) {
        cm_metrics_render(body);
        return MHD_HTTP_OK;
    }
    if (strcmp(path, "/healthz") != 0 && strcmp(path, "/readyz") != 0) {
        cm_buf_add(body, "try /metrics, /healthz or /readyz\n");
        return MHD_HTTP_NOT_FOUND;
    }
    bool ok = strcmp(path, "/healthz") == 0 || monitor->is_ready(monitor->context);
    cm_buf_add(body, ok ? "ok\n" : "not ready\n");
    return ok ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
}

// NOLINTBEGIN(readability-non-const-parameter): the type is libmicrohttpd's.
static enum MHD_Result answer(void *monitor, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) {
    // NOLINTEND(readability-non-const-parameter)
    (void)version;
    (void)upload;
    (void)upload_size;
    (void)state;
    CM_SCOPED(cm_buf) body = {0};
    unsigned status = route(monitor, method, path, &body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

cm_monitor *cm_monitor_create(const char *address, bool (*is_ready)(const void *context),
                              const void *context, cm_error *err) {
    enum { IDLE_SECONDS = 30 };
    int port, fd = cm_listen(address, "metrics", &port, err);
    if (fd < 0) {
        cm_error_prefix(err, "cannot serve metrics");
        return NULL;
    }
    cm_monitor *monitor = cm_alloc(1, sizeof *monitor);
    *monitor = (cm_monitor){.is_ready = is_ready, .context = context};
    monitor->daemon =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, monitor,
                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_TIMEOUT,
                         (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!monitor->daemon) {
        cm_error_set(err, CM_UNAVAILABLE, "cannot serve metrics on %s", address);
        free(monitor);
        return NULL;
    }
    cm_log(CM_LOG_INFO, "serving metrics on port %d", port);
    return monitor;
}

void cm_monitor_destroy(cm_monitor *monitor) {
    if (monitor)
        MHD_stop_daemon(monitor->daemon);
    free(monitor);
}
