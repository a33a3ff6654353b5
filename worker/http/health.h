// The answer to /healthz and /readyz.
#pragma once

#include "http/request.h"

/** `fault` says why the server is not ready, or is NULL. */
static inline void cm_health_answer(cm_request *request, const char *fault) {
    if (fault)
        cm_request_refuse_as(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", fault);
    else
        cm_buf_add(cm_request_succeed(request, CM_TYPE_TEXT), "ok\n");
}
