// What the servers do to a request's body.
#include "http/request.h"
#include "intake/grpc/call.h"
#include "intake/routes/annotations.h"
#include "intake/routes/sentry_parts.h"
#include "report/wrapper.h"
#include "targets.h"

void fuzz_form(cm_str body) {
    CM_SCOPED(cm_form) form = {0};
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_buf) wrapped = {0};
    cm_error err;
    // What follows the form stands in for its Content-Type.
    cm_str type = cm_str_skip(body, cm_str_find_last(body, "multipart/"));
    if (!cm_form_read(&form, type, body, &err))
        return;
    cm_origin origin = cm_annotations_read(&form, cm_sentry_parts_read(&form, &arena), &arena);
    for (size_t i = 0; i < form.count; i++) {
        if (!form.items[i].is_file)
            continue;
        wrapped.size = 0;
        cm_wrapper_write(&origin, (cm_str){0}, &wrapped);
        cm_buf_add_str(&wrapped, form.items[i].content);
        fuzz_symbolicate(cm_buf_str(&wrapped));
    }
}

// This one stands in for the report sink, which needs a broker.
bool cm_report_sink_keep_all(cm_report_sink *sink, const cm_raw_report *raw_reports, size_t count,
                             bool *is_safe, cm_error *err) {
    (void)sink, (void)err;
    for (size_t i = 0; i < count; i++) {
        fuzz_symbolicate(raw_reports[i].body);
        is_safe[i] = true;
    }
    return true;
}

void fuzz_grpc_call(cm_str data) {
    static const char *const headers[][2] = {{":method", "POST"},
                                             {":path", "/bistouri.v1.CaptureService/ReportSession"},
                                             {"content-type", "application/grpc"},
                                             {"grpc-encoding", "gzip"}};
    cm_grpc_service service = {.client_keys = &(cm_keys){0}};
    sem_init(&service.readers, 0, 1);
    cm_grpc_call call = {.service = &service};
    for (size_t i = 0; i < CM_COUNT(headers); i++)
        cm_grpc_call_take_header(&call, cm_str_of(headers[i][0]), cm_str_of(headers[i][1]));
    cm_grpc_call_end_headers(&call);
    for (size_t size = 1; data.size; data = cm_str_skip(data, size), size *= 2)
        cm_grpc_call_take_data(&call, cm_str_head(data, size));
    if (!call.is_decided)
        cm_grpc_calls_finish(&(cm_grpc_call *){&call}, 1);
    fuzz_require(call.is_decided && !service.held_bytes, "a call is answered, and holds no bytes");
    cm_grpc_call_deinit(&call);
    sem_destroy(&service.readers);
}
