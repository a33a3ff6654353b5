// The answer to /healthz and /readyz.
#pragma once

#include "http/request.h"

/** `fault` says why the server is not ready, or is NULL. */
void cm_health_answer(cm_request *request, const char *fault);
