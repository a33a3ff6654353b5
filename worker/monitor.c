#include "monitor.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "base/metrics.h"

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

static int listen_on(const cm_host *host, const char *address, cm_error *err) {
    char port[8];
    snprintf(port, sizeof port, "%hu", (unsigned short)host->port);
    struct addrinfo *found;
    bool is_loopback = !host->name[0] || strcmp(host->name, "localhost") == 0;
    int status = getaddrinfo(is_loopback ? "127.0.0.1" : host->name, port,
                             &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0) {
        cm_error_set(err, CM_UNAVAILABLE, "%s: %s", address, gai_strerror(status));
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool ok = (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
               bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) ||
              cm_fail_errno(err, address);
    freeaddrinfo(found);
    if (!ok && fd >= 0)
        close(fd);
    return ok ? fd : -1;
}

cm_monitor *cm_monitor_create(const char *address, bool (*is_ready)(const void *context),
                              const void *context, cm_error *err) {
    enum { IDLE_SECONDS = 30 };
    cm_host host = {.port = -1};
    if (!cm_host_parse(cm_str_of(address), &host) || host.port < 0) {
        cm_error_set(err, CM_USAGE, "--metrics takes HOST:PORT, not '%s'", address);
        return NULL;
    }
    int fd = listen_on(&host, address, err);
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
    cm_log(CM_LOG_INFO, "serving metrics on port %u",
           MHD_get_daemon_info(monitor->daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    return monitor;
}

void cm_monitor_destroy(cm_monitor *monitor) {
    if (monitor)
        MHD_stop_daemon(monitor->daemon);
    free(monitor);
}
