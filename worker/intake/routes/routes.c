#include "intake/routes/routes.h"

#include "base/metrics.h"
#include "http/health.h"
#include "process/stop.h"

static void answer_index(const cm_services *services, cm_request *request) {
    (void)services;
    cm_buf *out = cm_request_succeed(request, CM_TYPE_TEXT);
    for (const cm_route *each = cm_routes; each->path; each++)
        cm_buf_printf(out, "%-26s %s\n", each->path, each->methods);
}

static void answer_metrics(const cm_services *services, cm_request *request) {
    cm_report_sink_update_gauges(services->sink);
    cm_metrics_render(cm_request_succeed(request, CM_TYPE_METRICS));
}

static void answer_health(const cm_services *services, cm_request *request) {
    (void)services;
    cm_health_answer(request, NULL);
}

static void answer_readiness(const cm_services *services, cm_request *request) {
    cm_health_answer(request, cm_stop_is_requested(cm_process_stop())
                                  ? "it is stopping"
                                  : cm_report_sink_fault(services->sink));
}

const cm_route cm_routes[] = {
    {"POST", "/v1/crashes", CM_LANE_REPORTS, cm_admit_client, cm_answer_crashes},
    {"POST", "/api/{project}/envelope/", CM_LANE_REPORTS, cm_admit_envelope, cm_answer_envelope},
    {"POST", "/api/{project}/store/", CM_LANE_REPORTS, cm_admit_client, cm_answer_event},
    {"POST", "/api/store/", CM_LANE_REPORTS, cm_admit_client, cm_answer_event},
    {"POST", "/api/{project}/minidump/", CM_LANE_REPORTS, cm_admit_client, cm_answer_minidump},
    {"POST", "/v1/symbolicate", CM_LANE_SYMBOLICATE, cm_admit_uploader, cm_answer_symbolicate},
    {"POST, PUT", "/v1/symbols", CM_LANE_FILES, cm_admit_uploader, cm_answer_symbols},
    {"POST, PUT", "/v1/symbols/{name}", CM_LANE_FILES, cm_admit_uploader, cm_answer_symbols},
    {"GET, HEAD", "/metrics", CM_LANE_STATUS, NULL, answer_metrics},
    {"GET, HEAD", "/healthz", CM_LANE_STATUS, NULL, answer_health},
    {"GET, HEAD", "/readyz", CM_LANE_STATUS, NULL, answer_readiness},
    {"GET, HEAD", "/", CM_LANE_STATUS, NULL, answer_index},
    {0},
};
