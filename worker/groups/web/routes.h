// What each route does. page_server.c finds the route and guards it, edits.c makes a POST's change,
// and views.c runs a query and gives its rows either to pages.h or to api.h.
#pragma once

#include "groups/web/pages.h"

typedef struct {
    cm_request *request;
    bool wants_json;
    cm_page page;
    cm_selection selection; // For a view.
} cm_visit;

/** Fails with CM_USAGE or CM_NOT_FOUND, or else the database has a fault. */
typedef bool cm_route_step(cm_visit *visit, cm_error *err);

cm_route_step cm_view_groups, cm_view_group, cm_view_family, cm_view_crash, cm_view_report,
    cm_view_releases, cm_view_failures, cm_view_helpers, cm_view_project, cm_view_login;
cm_route_step cm_edit_family, cm_edit_project, cm_edit_login, cm_edit_logout;
