// Who may send what.

#include "intake/routes/routes.h"

// DSNs look like https://KEY@host/project, and old ones have KEY:SECRET.
static cm_str key_in_dsn(cm_str dsn) {
    dsn = cm_str_skip(dsn, cm_str_find(dsn, "://") + strlen("://"));
    cm_str user = cm_str_head(dsn, cm_str_holds(dsn, "@") ? cm_str_find(dsn, "@") : 0);
    return cm_str_head(user, cm_str_find(user, ":"));
}

static bool check_keys(const cm_services *services, cm_request *request, cm_str dsn,
                       bool may_come_later) {
    if (!services->client_keys.count)
        return true;
    const cm_str given[] = {
        cm_request_bearer(request),
        cm_request_query(request, "key"),
        cm_request_query(request, "sentry_key"),
        cm_header_parameter(cm_request_header(request, "X-Sentry-Auth"), "sentry_key"),
        cm_header_parameter(cm_request_header(request, "Authorization"), "sentry_key"),
        key_in_dsn(dsn),
    };
    cm_str key = {0};
    for (size_t i = 0; i < CM_COUNT(given); i++) {
        if (key.size && given[i].size && !cm_str_equal(key, given[i]))
            return cm_request_refuse_as(request, MHD_HTTP_FORBIDDEN,
                                        "the request gives two different client keys");
        key = cm_str_or(key, given[i]);
    }
    if (!key.size)
        return may_come_later ||
               cm_request_refuse_as(request, MHD_HTTP_FORBIDDEN,
                                    "a client key is needed: give it in the DSN, as ?key=KEY, or "
                                    "as Authorization: Bearer KEY");
    return cm_keys_hold(&services->client_keys, key) ||
           cm_request_refuse_as(request, MHD_HTTP_FORBIDDEN, "the client key is wrong");
}

bool cm_admit_client(const cm_services *services, cm_request *request) {
    return check_keys(services, request, (cm_str){0}, false);
}

bool cm_admit_envelope(const cm_services *services, cm_request *request) {
    return check_keys(services, request, (cm_str){0}, true);
}

bool cm_admit_envelope_dsn(const cm_services *services, cm_request *request, cm_str dsn) {
    return check_keys(services, request, dsn, false);
}

static bool check_token(const cm_services *services, cm_request *request, cm_str token,
                        const char *how) {
    if (!services->upload_tokens.count)
        return cm_request_refuse_as(request, MHD_HTTP_FORBIDDEN,
                                    "this route is off: the server has no --upload-token");
    if (!token.size)
        return cm_request_refuse_as(request, MHD_HTTP_UNAUTHORIZED,
                                    "this route needs the server's --upload-token, as %s", how);
    return cm_keys_hold(&services->upload_tokens, token) ||
           cm_request_refuse_as(request, MHD_HTTP_UNAUTHORIZED, "the upload token is wrong");
}

bool cm_admit_uploader(const cm_services *services, cm_request *request) {
    return check_token(services, request, cm_request_bearer(request),
                       "Authorization: Bearer TOKEN");
}

bool cm_admit_sym_upload(const cm_services *services, cm_request *request) {
    return check_token(services, request, cm_request_query(request, "key"), "?key=TOKEN");
}
