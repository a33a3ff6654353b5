// From a request's path to the code that answers it.
#pragma once

#include "http/request.h"

/** Each kind of work has threads of its own, so that a slow kind holds up no other. */
typedef enum {
    CM_LANE_STATUS, // These take no body, and never wait.
    CM_LANE_REPORTS,
    CM_LANE_SYMBOLICATE,
    CM_LANE_FILES, // The body goes to a temporary file.
    CM_LANE_COUNT,
} cm_lane;

/** What the routes share: intake/routes.h. */
typedef struct cm_services cm_services;

typedef struct {
    const char *methods; // As in an Allow header.
    const char *path;    // One part may be `{name}`. A last slash is optional.
    cm_lane lane;
    /** Sees the request before its body, and may refuse it. May be NULL. */
    bool (*admit)(const cm_services *services, cm_request *request);
    void (*answer)(const cm_services *services, cm_request *request);
} cm_route;

/** `routes` ends with a NULL path. Returns the route for the path, or NULL. `parameter` is the part
 *  of the path that stood for the braces. */
const cm_route *cm_router_find(const cm_route *routes, cm_str path, cm_str *parameter);
