// The route that takes debug files and mappings. A converter does the work, and its lines are the
// reply.
#include <unistd.h>

#include "http/multipart.h"
#include "intake/routes/routes.h"
#include "process/refusal.h"

void cm_add_uploaded_file(const cm_services *services, cm_request *request, int fd, cm_str name) {
    CM_SCOPED(cm_child) child = {0};
    cm_error err;
    name = cm_str_or(cm_str_base_name(name), cm_str_of("upload"));
    if (!cm_converter_add(&services->converter, fd, name, services->stop, &child, &err)) {
        cm_request_add_error(request, &err);
        return;
    }
    bool has_fault = false;
    for (cm_str rest = cm_buf_str(&child.output), line; cm_str_next_line(&rest, &line);) {
        cm_buf_add_str(&request->reply, line);
        cm_buf_add_char(&request->reply, '\n');
        if (cm_refusal_read(line, &err)) {
            has_fault = true;
            err.code = err.code == CM_USAGE ? CM_UNAVAILABLE : err.code; // It is our own setting.
            cm_request_note_error(request, &err);
        }
    }
    if (child.status != 0 && !has_fault) {
        cm_error_set(&err, CM_UNAVAILABLE, "%s",
                     cm_stop_is_requested(services->stop)
                         ? "the server is stopping"
                         : "the converter could not reach the store");
        cm_request_add_error(request, &err);
    }
}

static bool add_part(const cm_services *services, cm_request *request, const cm_form_part *part,
                     cm_error *err) {
    int fd = cm_file_create_unnamed(err);
    if (fd < 0)
        return false;
    bool ok = cm_file_write_all(fd, part->content) || cm_fail_errno(err, "cannot keep the upload");
    if (ok)
        cm_add_uploaded_file(services, request, fd, part->file_name);
    close(fd);
    return ok;
}

static bool add_form(const cm_services *services, cm_request *request, cm_str type, cm_error *err) {
    CM_SCOPED(cm_file) body = {0};
    CM_SCOPED(cm_form) form = {0};
    lseek(request->body_fd, 0, SEEK_SET);
    if (!cm_file_load_fd(&body, request->body_fd, "the upload", err) ||
        !cm_form_read(&form, type, body.bytes, err))
        return false;
    for (size_t i = 0; i < form.count; i++)
        if (form.items[i].is_file && !add_part(services, request, &form.items[i], err))
            return false;
    return request->reply.size || cm_fail(err, CM_MALFORMED, "the form holds no file");
}

void cm_answer_symbols(const cm_services *services, cm_request *request) {
    cm_str type = cm_request_header(request, "Content-Type");
    cm_error err;
    // The child makes no store.
    if (!cm_store_prepare(services->store, &err)) {
        cm_request_refuse_as(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", err.text);
        return;
    }
    cm_request_succeed(request, CM_TYPE_JSON_LINES);
    if (!cm_form_is_type(type))
        cm_add_uploaded_file(services, request, request->body_fd, request->parameter);
    else if (!add_form(services, request, type, &err))
        cm_request_add_error(request, &err);
}
