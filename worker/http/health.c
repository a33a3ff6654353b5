#include "http/health.h"

#include <microhttpd.h>

void cm_health_answer(cm_request *request, const char *fault) {
    if (fault)
        cm_request_refuse_as(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", fault);
    else
        cm_buf_add(cm_request_succeed(request, CM_TYPE_TEXT), "ok\n");
}
