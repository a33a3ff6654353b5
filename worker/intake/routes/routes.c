#include "intake/routes/routes.h"

#include "base/metrics.h"
#include "http/health.h"
#include "http/router.h"

static void answer_index(const cm_services *services, cm_request *request);

static void answer_metrics(const cm_services *services, cm_request *request) {
    cm_report_sink_update_gauges(services->sink);
    cm_metrics_render(cm_request_succeed(request, CM_TYPE_METRICS));
}

static void answer_health(const cm_services *services, cm_request *request) {
    (void)services;
    cm_health_answer(request, NULL);
}

static void answer_readiness(const cm_services *services, cm_request *request) {
    cm_health_answer(request, cm_stop_is_requested(services->stop)
                                  ? "it is stopping"
                                  : cm_report_sink_fault(services->sink));
}

#define ORGANIZATION "/api/0/organizations/{org}"
#define PROJECT "/api/0/projects/{org}/{project}"
#define SENTRY_CLI CM_ROUTE_CHUNKS, cm_admit_uploader

static const cm_intake_route routes[] = {
    {"POST", "/v1/crashes", CM_ROUTE_REPORTS, cm_admit_client, cm_answer_crashes},
    {"POST", "/api/{project}/envelope/", CM_ROUTE_REPORTS, cm_admit_envelope, cm_answer_envelope},
    {"POST", "/api/{project}/store/", CM_ROUTE_REPORTS, cm_admit_client, cm_answer_event},
    {"POST", "/api/store/", CM_ROUTE_REPORTS, cm_admit_client, cm_answer_event},
    {"POST", "/api/{project}/minidump/", CM_ROUTE_REPORTS, cm_admit_client, cm_answer_minidump},
    {"POST", "/v1/symbolicate", CM_ROUTE_SYMBOLICATE, cm_admit_uploader, cm_answer_symbolicate},
    {"POST, PUT", "/v1/symbols", CM_ROUTE_FILES, cm_admit_uploader, cm_answer_symbols},
    {"POST, PUT", "/v1/symbols/{name}", CM_ROUTE_FILES, cm_admit_uploader, cm_answer_symbols},
    {"GET, HEAD", "/v1/symbols/{name}/{id}", CM_ROUTE_CHUNKS, cm_admit_sym_upload,
     cm_answer_symbol_status},
    {"POST", "/v1/uploads:create", CM_ROUTE_CHUNKS, cm_admit_sym_upload, cm_answer_upload_start},
    {"POST, PUT", "/v1/uploads/{name}", CM_ROUTE_FILES, cm_admit_sym_upload, cm_answer_upload},
    {"POST, GET, HEAD", ORGANIZATION "/chunk-upload/", SENTRY_CLI, cm_answer_chunks},
    {"POST", PROJECT "/files/difs/assemble/", CM_ROUTE_FILES, cm_admit_uploader,
     cm_answer_assemble},
    {"POST", PROJECT "/releases/", SENTRY_CLI, cm_answer_release},
    {"POST", ORGANIZATION "/releases/", SENTRY_CLI, cm_answer_release},
    {"PUT, GET, HEAD", ORGANIZATION "/releases/{name}/", SENTRY_CLI, cm_answer_release},
    {"GET, HEAD", ORGANIZATION "/releases/{name}/previous-with-commits/", SENTRY_CLI,
     cm_answer_nothing},
    {"POST", ORGANIZATION "/releases/{name}/deploys/", SENTRY_CLI, cm_answer_deploy},
    {"GET, HEAD", ORGANIZATION "/repos/", SENTRY_CLI, cm_answer_nothing},
    {"GET, HEAD", "/api/0/", SENTRY_CLI, cm_answer_identity},
    {"GET, HEAD", "/metrics", CM_ROUTE_STATUS, NULL, answer_metrics},
    {"GET, HEAD", "/healthz", CM_ROUTE_STATUS, NULL, answer_health},
    {"GET, HEAD", "/readyz", CM_ROUTE_STATUS, NULL, answer_readiness},
    {"GET, HEAD", "/", CM_ROUTE_STATUS, NULL, answer_index},
};

static void answer_index(const cm_services *services, cm_request *request) {
    (void)services;
    cm_buf *out = cm_request_succeed(request, CM_TYPE_TEXT);
    for (size_t i = 0; i < CM_COUNT(routes); i++)
        cm_buf_printf(out, "%-66s %s\n", routes[i].path, routes[i].methods);
}

static bool is_sentrys(const cm_intake_route *route) {
    return route && route->kind == CM_ROUTE_REPORTS &&
           cm_str_starts(cm_str_of(route->path), "/api/");
}

// A Sentry DSN may put a path of its own before /api/.
const cm_intake_route *cm_intake_route_find(cm_str path, cm_str *parameter) {
    for (const cm_intake_route *each = routes; each < routes + CM_COUNT(routes); each++)
        if (is_sentrys(each) ? cm_route_matches_end(each->path, path, parameter)
                             : cm_route_matches(each->path, path, parameter))
            return each;
    return NULL;
}

bool cm_intake_hides_failures(cm_str path) { return is_sentrys(cm_intake_route_find(path, NULL)); }
