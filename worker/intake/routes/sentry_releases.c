// What build plug-ins call beside an upload. A release exists here by its crashes, so these keep
// nothing, and only answer as sentry-cli expects.
#include "base/clock.h"
#include "base/json_out.h"
#include "intake/routes/routes.h"

static void answer(cm_request *request, json_t *value) {
    cm_json_append_line(cm_request_succeed(request, CM_TYPE_JSON), value);
}

static json_t *given(const cm_request *request, const char *key, cm_str otherwise) {
    json_auto_t *body = json_loadb(request->body.data, request->body.size, 0, NULL);
    return cm_json_string(cm_str_or(cm_json_member_text(body, key), otherwise));
}

void cm_answer_identity(const cm_services *services, cm_request *request) {
    (void)services;
    answer(request, json_pack("{s{s[s]} sn}", "auth", "scopes", "project:releases", "user"));
}

void cm_answer_release(const cm_services *services, cm_request *request) {
    (void)services;
    answer(request,
           json_pack("{so ss}", "version", given(request, "version", request->parameter),
                     "dateCreated", cm_clock_timestamp(cm_clock_wall_us() / 1000000).text));
}

void cm_answer_nothing(const cm_services *services, cm_request *request) {
    (void)services;
    answer(request,
           cm_str_holds(cm_str_of(request->path), "/releases/") ? json_object() : json_array());
}

void cm_answer_deploy(const cm_services *services, cm_request *request) {
    (void)services;
    answer(request, json_pack("{so so}", "environment", given(request, "environment", (cm_str){0}),
                              "name", given(request, "name", (cm_str){0})));
}
