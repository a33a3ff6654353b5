#include "http/router.h"

static cm_str next_part(cm_str *path) {
    while (cm_str_eat(path, "/"))
        ;
    cm_str part = cm_str_head(*path, cm_str_find(*path, "/"));
    *path = cm_str_skip(*path, part.size);
    return part;
}

bool cm_route_matches(const char *pattern, cm_str path, cm_str *parameter) {
    cm_str in_braces = {0};
    for (cm_str rest = cm_str_of(pattern); rest.size || path.size;) {
        cm_str wanted = next_part(&rest), given = next_part(&path);
        if (given.size && cm_str_starts(wanted, "{"))
            in_braces = given;
        else if (!cm_str_equal(wanted, given))
            return false;
    }
    if (parameter)
        *parameter = in_braces;
    return true;
}

bool cm_route_matches_end(const char *pattern, cm_str path, cm_str *parameter) {
    while (!cm_route_matches(pattern, path, parameter))
        if (!next_part(&path).size)
            return false;
    return true;
}
