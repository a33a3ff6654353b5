// What a request says: a filter in its address, and fields in its body.
#pragma once

#include "groups/query/filter.h"
#include "http/request.h"

/** These two fail with CM_USAGE. What they read lives as long as the request. */
bool cm_parameters_read_filter(const cm_request *request, cm_filter *filter, cm_error *err);
/** The body is a JSON object of texts, or else a form. A field that it lacks gets no data, and one
 *  that is not among `names` is an error. */
bool cm_parameters_read_fields(cm_request *request, bool is_json, const char *const *names,
                               size_t count, cm_str *values, cm_error *err);

cm_str cm_form_unescape(cm_str text, cm_arena *arena);
