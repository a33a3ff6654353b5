#include "http/request.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/inflate.h"
#include "model/crash.h"
#include "process/refusal.h"

void cm_request_deinit(cm_request *request) {
    if (request->body_fd >= 0)
        close(request->body_fd);
    cm_buf_deinit(&request->body);
    cm_buf_deinit(&request->reply);
    cm_arena_deinit(&request->arena);
}

cm_str cm_request_header(const cm_request *request, const char *name) {
    return cm_str_trim(
        cm_str_of(MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name)));
}

cm_str cm_request_query(const cm_request *request, const char *name) {
    return cm_str_of(MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name));
}

cm_str cm_request_bearer(const cm_request *request) {
    cm_str rest = cm_request_header(request, "Authorization");
    return cm_str_is_nocase(cm_str_next_word(&rest), "Bearer") ? rest : (cm_str){0};
}

static cm_str take_until(cm_str *rest, const char *ends) {
    size_t size = 0;
    while (size < rest->size && !cm_is_one_of(rest->data[size], ends))
        size++;
    cm_str taken = cm_str_head(*rest, size);
    *rest = cm_str_skip(*rest, size);
    return taken;
}

cm_str cm_header_parameter(cm_str header, const char *name) {
    for (; header.size; header = cm_str_skip(header, 1)) {
        cm_str key = take_until(&header, "=;, \t");
        if (!cm_str_eat(&header, "="))
            continue;
        cm_str value = take_until(&header, cm_str_eat(&header, "\"") ? "\"" : ";, \t");
        if (cm_str_is_nocase(key, name))
            return value;
    }
    return (cm_str){0};
}

bool cm_request_allow_methods(cm_request *request, const char *methods) {
    request->allowed_methods = methods;
    for (cm_str rest = cm_str_of(methods); rest.size;)
        if (cm_str_is(cm_str_cut(&rest, ", "), request->method))
            return true;
    return cm_request_refuse_as(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes only %s",
                                methods);
}

bool cm_request_decode(cm_request *request) {
    cm_str coding = cm_request_header(request, "Content-Encoding");
    if (!coding.size || cm_str_is_nocase(coding, "identity"))
        return true;
    if (!cm_str_is_nocase(coding, "gzip") && !cm_str_is_nocase(coding, "x-gzip") &&
        !cm_str_is_nocase(coding, "deflate") && !cm_str_is_nocase(coding, "zstd"))
        return cm_request_refuse_as(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                                    "Content-Encoding may be gzip, deflate or zstd, not '%.*s'",
                                    CM_STR_ARG(coding));
    CM_SCOPED(cm_buf) packed = request->body;
    request->body = (cm_buf){0};
    cm_error err;
    return cm_inflate(cm_buf_str(&packed), CM_MAX_REPORT_BYTES, &request->body, &err) ||
           cm_request_refuse(request, &err);
}

cm_buf *cm_request_succeed(cm_request *request, const char *type) {
    request->status = MHD_HTTP_OK;
    request->reply_type = type;
    return &request->reply;
}

void cm_request_add_header(cm_request *request, const char *name, cm_str value) {
    const char **header = request->reply_headers[request->reply_headers[0][0] != NULL];
    header[0] = name;
    header[1] = cm_arena_copy(&request->arena, value).data;
}

void cm_request_note_error(cm_request *request, const cm_error *err) {
    unsigned status = err->code == CM_TOO_LARGE     ? MHD_HTTP_CONTENT_TOO_LARGE
                      : err->code == CM_UNAVAILABLE ? MHD_HTTP_SERVICE_UNAVAILABLE
                                                    : MHD_HTTP_BAD_REQUEST;
    if (status > request->status) {
        request->status = status;
        request->cause = *err;
    }
}

static void add_refusal(cm_request *request, const char *code, const char *text) {
    json_t *line = cm_refusal_to_json(code, text, false, NULL);
    if (cm_str_holds(cm_str_of(request->path), "/api/0/")) // sentry-cli shows only this.
        json_object_set_new(line, "detail", cm_json_string(cm_str_of(text)));
    cm_json_append_line(&request->reply, line);
}

void cm_request_add_error(cm_request *request, const cm_error *err) {
    cm_request_note_error(request, err);
    add_refusal(request, cm_code_name(err->code), err->text);
}

bool cm_request_refuse(cm_request *request, const cm_error *err) {
    cm_request_succeed(request, CM_TYPE_JSON)->size = 0;
    cm_request_add_error(request, err);
    return false;
}

static const char *code_of(unsigned status) {
    if (status == MHD_HTTP_UNAUTHORIZED || status == MHD_HTTP_FORBIDDEN)
        return "forbidden";
    if (status == MHD_HTTP_REQUEST_TIMEOUT)
        return "too_slow";
    return cm_code_name(status == MHD_HTTP_NOT_FOUND             ? CM_NOT_FOUND
                        : status == MHD_HTTP_CONTENT_TOO_LARGE   ? CM_TOO_LARGE
                        : status == MHD_HTTP_SERVICE_UNAVAILABLE ? CM_UNAVAILABLE
                                                                 : CM_UNSUPPORTED);
}

bool cm_request_refuse_as(cm_request *request, unsigned status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(request->cause.text, sizeof request->cause.text, format, args);
    va_end(args);
    cm_request_succeed(request, CM_TYPE_JSON)->size = 0;
    request->status = status;
    add_refusal(request, code_of(status), request->cause.text);
    return false;
}

bool cm_request_gets_no_status(const cm_request *request) {
    return request->hides_failures && (request->status == MHD_HTTP_SERVICE_UNAVAILABLE ||
                                       request->status == MHD_HTTP_REQUEST_TIMEOUT);
}
