#include "intake/router.h"

static cm_str next_part(cm_str *path) {
    while (cm_str_eat(path, "/"))
        ;
    cm_str part = cm_str_head(*path, cm_str_find(*path, "/"));
    *path = cm_str_skip(*path, part.size);
    return part;
}

static bool matches(cm_str pattern, cm_str path, cm_str *parameter) {
    *parameter = (cm_str){0};
    for (;;) {
        cm_str wanted = next_part(&pattern), given = next_part(&path);
        if (!wanted.size || !given.size)
            return wanted.size == given.size;
        if (cm_str_starts(wanted, "{"))
            *parameter = given;
        else if (!cm_str_equal(wanted, given))
            return false;
    }
}

// A Sentry DSN may put a path of its own before /api/.
static bool leads_to(const cm_route *route, cm_str path, cm_str *parameter) {
    cm_str pattern = cm_str_of(route->path);
    while (!matches(pattern, path, parameter))
        if (!cm_str_starts(pattern, "/api/") || !next_part(&path).size)
            return false;
    return true;
}

const cm_route *cm_router_find(const cm_route *routes, cm_str path, cm_str *parameter) {
    while (routes->path && !leads_to(routes, path, parameter))
        routes++;
    return routes->path ? routes : NULL;
}
