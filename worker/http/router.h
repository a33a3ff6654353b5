// Matching a request's path. Each server has a table of routes of its own type, and takes the first
// whose pattern matches.
#pragma once

#include "base/str.h"

/** A pattern is a path such as `/api/{project}/store/`. Doubled and last slashes make no
 *  difference. `parameter`, which may be NULL, gets the part of `path` that stood for the braces.
 */
bool cm_route_matches(const char *pattern, cm_str path, cm_str *parameter);
/** The same, where the path may have further parts in front. */
bool cm_route_matches_end(const char *pattern, cm_str path, cm_str *parameter);
